package impl_test

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
)

func TestChunksThroughTheCacheEqualOnePass(t *testing.T) {
	d := attn.Dims{B: 2, Hq: 4, Hkv: 2, Lq: 600, Lk: 600, D: 8, Dv: 5}
	for _, window := range []*attn.Window{nil, {20, 0}} {
		s := seeded(0)
		p := s.plain(attn.F64, d)
		p.Causal, p.Window = true, window
		want := attend(t, p)[attn.Out]

		cache, err := impl.NewCache[float64](d)
		must(t, err)
		stale := slices.Repeat([]float64{math.NaN()}, p.K.Len())
		must(t, cache.Append(1, d.Lk, stale[:d.Hkv*d.Lk*d.D], stale[:d.Hkv*d.Lk*d.Dv]))
		must(t, cache.Truncate(1, 0))
		for cache.Len(0) < d.Lk {
			tokens := make([]int, min(pick(s, 1, 1, 1, 3, 40), d.Lk-cache.Len(0)))
			for i := range tokens {
				tokens[i] = cache.Len(0) + i
			}
			k, v := p.K.Take(2, tokens), p.V.Take(2, tokens)
			for b := range d.B {
				must(t, cache.Append(b, len(tokens), k.Take(0, []int{b}).Float64s(), v.Take(0, []int{b}).Float64s()))
			}
			a, got := cache.Attention(p.Q.Take(2, tokens).Float64s(), len(tokens)), make([]float64, d.B*d.Hq*len(tokens)*d.Dv)
			a.Window = window
			must(t, a.Forward(got, nil))
			if diff := cmp.Diff(want.Take(2, tokens).Float64s(), got, cmpopts.EquateApprox(0, 1e-13)); diff != "" {
				t.Fatalf("window %v, tokens %v:\n%s", window, tokens, diff)
			}
		}
	}
}

func TestCacheRefusesWhatDoesNotFit(t *testing.T) {
	_, err := impl.NewCache[float32](attn.Dims{B: 1 << 20, Hq: 1, Hkv: 1, Lk: 1 << 20, D: 1, Dv: 1})
	wantError(t, err, "above the limit")
	cache, err := impl.NewCache[float32](attn.Dims{B: 1, Hq: 1, Hkv: 1, Lk: 3, D: 1, Dv: 1})
	must(t, err)
	two := []float32{1, 2}
	must(t, cache.Append(0, 2, two, two))
	wantError(t, cache.Append(0, 2, two, two), "holds 2 of 3 tokens")
	wantError(t, cache.Append(0, 1, two, two), "k has 2 elements")
	wantError(t, cache.Append(1, 2, two, two), "no sequence 1")
	wantError(t, cache.Truncate(0, 3), "cannot be cut to 3")
	if cache.Len(0) != 2 {
		t.Errorf("the refusals left %d tokens", cache.Len(0))
	}
}
