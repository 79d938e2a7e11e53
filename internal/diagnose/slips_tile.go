package diagnose

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

func tileSlips() []hypothesis {
	dropping := func(sentence string, dropped func(m *model, j int) bool) hypothesis {
		return slip("keys-dropped", sentence, scoring("", func(m *model, k key) float64 {
			k.visible = k.visible && !dropped(m, k.j)
			return k.masked(m.score(k))
		})).as(loose)
	}
	slips := []hypothesis{
		dropping("loses the last key", func(m *model, j int) bool { return j == m.Lk-1 }),
		dropping("loses the first key", func(_ *model, j int) bool { return j == 0 }),
		slip("keys-repeated", "counts the last key twice", scoring("", func(m *model, k key) float64 {
			if k.j == m.Lk-1 {
				k.bias += math.Ln2
			}
			return k.masked(m.score(k))
		})).as(loose),
	}
	slips = append(slips, slip("channels-dropped", "writes only D of the Dv output channels", zeroing(func(d attn.Dims, at int) bool { return at%d.Dv >= d.D })))
	for _, wrap := range []int{1 << 8, 1 << 15, 1 << 16} {
		slips = append(slips, slip("keys-repeated", fmt.Sprintf("the key index wraps at %d", wrap), when("", func(p *attn.Problem, d attn.Dims) {
			wrapped := edit.Keys(p, edit.Cycle(wrap, d.Lk))
			p.K, p.V, p.BlockTable = wrapped.K, wrapped.V, nil
		})))
	}
	for tile := 2; tile <= 1<<16; tile *= 2 {
		slips = append(slips, dropping(fmt.Sprintf("loses every key from %d on", tile), func(_ *model, j int) bool { return j >= tile }))
		if tile > 1024 {
			continue
		}
		slips = append(slips,
			dropping(fmt.Sprintf("loses the keys in a last, partial tile of %d", tile), func(m *model, j int) bool { return j >= m.Lk/tile*tile }),
			slip("zero-padded-keys", fmt.Sprintf("pads the keys to a multiple of %d with zeros, and lets them into the softmax", tile),
				weighing(func(m *model, _ screen.Row, logits []float64) []float64 {
					return softmax(logits, make([]float64, (tile-m.Lk%tile)%tile)...)
				})),
			slip("hidden-tile-nan", "a tile with no visible key gives −∞ − (−∞), which is NaN", weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
				return spoiledIf(logits, math.IsInf(floats.Max(logits[:min(tile, len(logits))]), -1))
			})),
			slip("hidden-tile-nan", "a tile with no visible key gives −∞ − (−∞), which is NaN", weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
				return spoiledIf(logits, slices.ContainsFunc(slices.Collect(slices.Chunk(logits, tile)), func(t []float64) bool { return math.IsInf(floats.Max(t), -1) }))
			})),
			slip("rescale-missing", fmt.Sprintf("does not rescale the output when the maximum rises between tiles of %d", tile), online(tile, true, false)),
			slip("rescale-missing", fmt.Sprintf("does not rescale the sum when the maximum rises between tiles of %d", tile), online(tile, false, true)),
			slip("rescale-missing", fmt.Sprintf("rescales nothing when the maximum rises between tiles of %d", tile), online(tile, true, true)),
			slip("rescale-missing", fmt.Sprintf("adds up splits of %d keys without bringing them to one maximum", tile), weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
				for split := range slices.Chunk(logits, tile) {
					floats.AddConst(-max(floats.Max(split), -math.MaxFloat64), split)
				}
				return softmax(logits)
			})),
			slip("channels-dropped", fmt.Sprintf("leaves the channels past a multiple of %d out of q·k", tile), when("", func(p *attn.Problem, d attn.Dims) {
				p.Q = edit.Map(p.Q, func(at int, x float64) float64 { return x * float64(1-min(1, at%d.D/max(1, d.D/tile*tile))) })
			})).as(loose),
			slip("channels-dropped", fmt.Sprintf("never writes the output channels past a multiple of %d", tile), zeroing(func(d attn.Dims, at int) bool {
				return d.Dv > tile && at%d.Dv >= d.Dv/tile*tile
			})).as(loose),
			slip("rows-unwritten", fmt.Sprintf("never writes the rows in a last, partial tile of %d", tile), zeroing(func(d attn.Dims, at int) bool {
				return d.Lq > tile && at/d.Dv%d.Lq >= d.Lq/tile*tile
			})).as(loose),
		)
	}
	return slips
}

func spoiledIf(logits []float64, spoiled bool) []float64 {
	if spoiled {
		return slices.Repeat([]float64{math.NaN()}, len(logits))
	}
	return softmax(logits)
}

func zeroing(unwritten func(d attn.Dims, at int) bool) variant {
	return variant{source: func(d attn.Dims, at int) int {
		if unwritten(d, at) {
			return -1
		}
		return at
	}}
}

// online is a tiled softmax in which earlier terms of the output, of the sum or of
// both keep the maximum that they were computed under.
func online(tile int, staleOutput, staleSum bool) variant {
	return weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
		running, top, total := -math.MaxFloat64, floats.Max(logits), 0.0
		term := func(logit float64, stale bool) float64 {
			if stale {
				return math.Exp(logit - running)
			}
			return math.Exp(logit - top)
		}
		var weights []float64
		for chunk := range slices.Chunk(logits, tile) {
			running = max(running, floats.Max(chunk))
			for _, logit := range chunk {
				weights, total = append(weights, term(logit, staleOutput)), total+term(logit, staleSum)
			}
		}
		floats.Scale(1/total, weights)
		return weights
	})
}
