package shrink

import (
	"math/bits"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

// axis is a direction in which a problem can be cut.
type axis struct {
	size func(p *attn.Problem) int // 0 where the axis does not apply
	keep func(p *attn.Problem, positions []int) *attn.Problem
}

func all(n int) []int { return edit.Range(0, n) }

func sizeIf(applies bool, size int) int {
	if applies {
		return size
	}
	return 0
}

// Cutting two axes together comes first, for engines that need them equal.
var axes = []axis{
	{func(p *attn.Problem) int { return p.Dims().B }, edit.Batches},
	{func(p *attn.Problem) int { return p.Dims().Hkv }, func(p *attn.Problem, keep []int) *attn.Problem {
		return edit.Groups(p, keep, all(p.Dims().Hq/p.Dims().Hkv))
	}},
	{func(p *attn.Problem) int { return p.Dims().Hq / p.Dims().Hkv }, func(p *attn.Problem, keep []int) *attn.Problem {
		return edit.Groups(p, all(p.Dims().Hkv), keep)
	}},
	{func(p *attn.Problem) int { return sizeIf(p.Dims().Lq == p.Dims().Lk, p.Dims().Lq) }, edit.Tokens},
	{func(p *attn.Problem) int { return sizeIf(!p.IsLayer(), p.Dims().Lq) }, edit.Rows},
	{func(p *attn.Problem) int { return sizeIf(!p.IsLayer(), p.Dims().Lk) }, edit.Keys},
	{func(p *attn.Problem) int { return sizeIf(p.BlockTable != nil, p.Dims().Lk) }, keepPages},
	{func(p *attn.Problem) int { return sizeIf(p.Dims().D == p.Dims().Dv, p.Dims().D) }, func(p *attn.Problem, keep []int) *attn.Problem {
		return edit.Channels(p, keep, keep)
	}},
	{func(p *attn.Problem) int { return sizeIf(!p.IsLayer(), p.Dims().D) }, func(p *attn.Problem, keep []int) *attn.Problem {
		return edit.Channels(p, keep, all(p.Dims().Dv))
	}},
	{func(p *attn.Problem) int { return sizeIf(!p.IsLayer(), p.Dims().Dv) }, func(p *attn.Problem, keep []int) *attn.Problem {
		return edit.Channels(p, all(p.Dims().D), keep)
	}},
}

// keepPages keeps as many leading pages as would hold the given number of keys.
func keepPages(from *attn.Problem, positions []int) *attn.Problem {
	slots := from.K.Shape[2]
	pages := (len(positions) + slots - 1) / slots
	p := edit.Keys(from, all(pages*slots))
	p.K, p.V, p.BlockTable = from.K, from.V, from.BlockTable.Take(1, all(pages))
	return p
}

func (s *shrinker) crop() {
	for _, a := range axes {
		s.cropAxis(a)
	}
}

// cropAxis removes runs from either end and the middle. Their lengths are powers of
// two, which keeps a length's place within its tile.
func (s *shrinker) cropAxis(a axis) {
	for small := 1; small <= 2 && small < a.size(s.best); small++ {
		if s.try(a.keep(s.best, all(small))) {
			break
		}
	}
	for run := 1 << bits.Len(uint(a.size(s.best))); run >= 1; {
		n := a.size(s.best)
		starts := []int{n - run, 0, (n - run) / 2}
		if run == 1 && n <= 8 {
			starts = append(starts, all(n)...)
		}
		removed := run < n && slices.ContainsFunc(unique(starts), func(start int) bool {
			return s.try(a.keep(s.best, slices.Delete(all(n), start, start+run)))
		})
		if !removed {
			run /= 2
		}
	}
}

func unique(list []int) (firsts []int) {
	for _, n := range list {
		if !slices.Contains(firsts, n) {
			firsts = append(firsts, n)
		}
	}
	return firsts
}

// leap tries tiny shapes with new data, which a fault that depends on no particular
// value or size survives. Cutting alone gets stuck where the old values cancel.
func (s *shrinker) leap() {
	for limit := 2; limit <= 4; limit++ {
		small := s.best
		for _, a := range axes {
			if a.size(small) > limit {
				small = a.keep(small, all(limit))
			}
		}
		if small == s.best {
			return
		}
		for seed := range uint64(2) {
			if s.try(Refill(small, seed, smallInteger)) {
				return
			}
		}
	}
}

func smallInteger(r recipe.Random) float64 { return float64(r.Below(5) - 2) }

// Refill replaces the finite values of every float input with fresh draws.
func Refill(from *attn.Problem, seed uint64, draw func(recipe.Random) float64) *attn.Problem {
	p, random := *from, recipe.NewRandom(seed)
	for name, t := range from.Inputs() {
		if t.DType.IsFloat() {
			p.SetInput(name, mapFinite(t, func(int, float64) float64 { return draw(random) }))
		}
	}
	return &p
}
