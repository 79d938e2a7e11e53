package impl_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
)

func TestBitsDoNotDependOnTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	forRandomProblems(t, func(s source, dtype attn.DType) {
		p := s.withGradients(s.problem(dtype, s.dims(20_000_000)))
		runtime.GOMAXPROCS(1)
		want := attend(t, p)
		runtime.GOMAXPROCS(pick(s, 2, 3, 8))
		if diff := cmp.Diff(want, attend(t, p)); diff != "" {
			t.Fatalf("%s %+v %v:\n%.1000s", dtype, p.Dims(), p.Features(), diff)
		}
	})
}

func TestConcurrentCallsDoNotInterfere(t *testing.T) {
	var callers sync.WaitGroup
	for seed := range 4 {
		s := seeded(seed)
		p := s.withGradients(s.problem(attn.F32, attn.Dims{B: 2, Hq: 4, Hkv: 2, Lq: 40 + seed, Lk: 300, D: 16, Dv: 16}))
		want := attend(t, p)
		callers.Go(func() {
			for range 10 {
				if got, err := impl.Engine().Attend(t.Context(), p); err != nil || !cmp.Equal(want, got) {
					t.Errorf("seed %d gave another answer, with error %v", seed, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestEngineAnswersInEachLayout(t *testing.T) {
	s := seeded(0)
	p := s.withGradients(s.problem(attn.F16, attn.Dims{B: 2, Hq: 4, Hkv: 2, Lq: 3, Lk: 5, D: 6, Dv: 7}))
	for _, layout := range []attn.Layout{attn.BLHD, attn.BLD} {
		arranged := p.InLayout(layout)
		got, err := arranged.CanonicalOutputs(attend(t, arranged))
		if diff := cmp.Diff(attend(t, p), got); err != nil || diff != "" {
			t.Errorf("%s: error %v\n%s", layout, err, diff)
		}
	}
}

func TestEngineRejectsMismatchedShapes(t *testing.T) {
	p := seeded(0).plain(attn.F32, attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 2, Lk: 3, D: 4, Dv: 4})
	p.K = p.K.Reshape(1, 1, 4, 3)
	for _, layout := range []attn.Layout{attn.BHLD, attn.BLHD, attn.BLD} {
		if _, err := impl.Engine().Attend(t.Context(), p.InLayout(layout)); err == nil {
			t.Errorf("%s: no error", layout)
		}
	}
}
