package diagnose

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// readKeys reads the weights of keys first to end−1, for every row, through one-hot V.
// It returns nil if that would take too many calls.
func (l Lab) readKeys(p *attn.Problem, first, end int) (weights [][]float64) {
	const mostCalls = 160
	d := p.Dims()
	if l.Run == nil || p.IsLayer() || p.Dropout > 0 || end-first > mostCalls*d.Dv || recipe.Work(d)*((end-first)/d.Dv) > 1<<28 {
		return nil
	}
	weights = make([][]float64, d.B*d.Hq*d.Lq)
	for j := first; j < end; j += d.Dv {
		reading := l.Run(edit.OneHot(p, j))
		if reading.Got == nil {
			return nil
		}
		out := screen.Flatten(reading.Got[attn.Out])
		for n := range weights {
			weights[n] = append(weights[n], out.Row(n)[:min(d.Dv, end-j)]...)
		}
	}
	return weights
}

func (m *model) trueWeights(r screen.Row) []float64 {
	return append(softmax(m.logits(r), m.sink(r)...), make([]float64, m.Lk-m.Length(r.B))...)
}

// ReadWeights returns got and expected weights near a failure, if they differ there.
func (l Lab) ReadWeights(small Trial) *report.Weights {
	const side = 16
	element := small.Verdict.Element
	if element == nil || element.Output != attn.Out || small.Problem.IsLayer() || small.Verdict.Kind == judge.LostNaN {
		return nil
	}
	truth, at := newModel(small.Problem, variant{}), screen.Row{B: element.Index[0], H: element.Index[1], I: element.Index[2]}
	first, end := truth.Span(at)
	for _, centre := range []int{end, first} {
		w := &report.Weights{Batch: at.B, Head: at.H, FirstRow: max(0, min(at.I-side/2, truth.Lq-side)), FirstKey: max(0, min(centre-side/2, truth.Lk-side))}
		keyEnd := min(truth.Lk, w.FirstKey+side)
		got, differ := l.readKeys(small.Problem, w.FirstKey, keyEnd), false
		for i := w.FirstRow; got != nil && i < min(truth.Lq, w.FirstRow+side); i++ {
			r := screen.Row{B: at.B, H: at.H, I: i}
			var gotRow, wantRow []report.Number
			for j, want := range truth.trueWeights(r)[w.FirstKey:keyEnd] {
				gotRow, wantRow = append(gotRow, report.Number(got[truth.Index(r)][j])), append(wantRow, report.Number(want))
				differ = differ || !near(got[truth.Index(r)][j], want, 0.01)
			}
			w.Got, w.Want = append(w.Got, gotRow), append(w.Want, wantRow)
		}
		if differ {
			return w
		}
	}
	return nil
}

// explainWeights is the last resort: with equal scores, the failing row's weights
// show which keys the engine counts, and how often.
func (l Lab) explainWeights(small Trial) Cause {
	if small.Problem.IsLayer() || small.Verdict.Kind != judge.WrongValue || small.Problem.Sinks != nil {
		return Cause{}
	}
	flat := shrink.Refill(small.Problem, 0, func(recipe.Random) float64 { return 0 })
	s := screen.New(flat)
	if wider := edit.Channels(flat, edit.Range(0, s.D), make([]int, 64)); s.Lk > 16*s.Dv && l.Space != nil && l.Space.Allows(wider) == nil {
		flat = wider
	}
	weights := l.readKeys(flat, 0, s.Lk)
	if weights == nil {
		return Cause{}
	}
	index := small.Verdict.Element.Index
	row, want := weights[failingRow(small)], newModel(flat, variant{}).trueWeights(screen.Row{B: index[0], H: index[1], I: index[2]})
	unit := floats.Min(append(slices.DeleteFunc(slices.Clone(row), func(w float64) bool { return w == 0 }), 1))
	var dropped, leaked, repeated []int
	for j, weight := range row {
		switch {
		case weight == 0 && want[j] > 0:
			dropped = append(dropped, j)
		case weight != 0 && want[j] == 0:
			leaked = append(leaked, j)
		case weight > 1.5*unit:
			repeated = append(repeated, j)
		}
	}
	say := func(name, what string, keys []int) Cause {
		which := fmt.Sprintf("key %d", keys[0])
		if len(keys) > 1 {
			which = fmt.Sprintf("%d keys from %d to %d", len(keys), keys[0], keys[len(keys)-1])
		}
		return Cause{name, fmt.Sprintf("row %d %s", index[2], fmt.Sprintf(what, which))}
	}
	switch total := floats.Sum(row); {
	case total == 0 && len(dropped) == s.Lk && flat.Mask == nil && flat.Window == nil:
		return Cause{"rows-unwritten", fmt.Sprintf("row %d of head %d, batch %d, is zero whatever the inputs", index[2], index[1], index[0])}
	case total != 0 && !near(total, 1, 0.02):
	case len(dropped) > 0 && len(leaked)+len(repeated) == 0:
		return say("keys-dropped", "gives no weight to %s, which it must see", dropped)
	case len(leaked) > 0 && len(dropped)+len(repeated) == 0:
		return say("keys-leaked", "gives weight to %s, which it must not see", leaked)
	case len(repeated) > 0 && len(dropped)+len(leaked) == 0:
		return say("keys-repeated", "counts %s more than once", repeated)
	}
	return Cause{}
}
