package judge

import (
	"fmt"
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/oracle"
)

// authority asks the oracle for no more than is needed, and only once.
type authority struct {
	*trial
	rows      map[oracle.Row]oracle.RowValue
	gradients attn.Outputs
}

// correct replaces the screen's value with the oracle's, and checks that they agree.
func (a *authority) correct(f *finding) error {
	want, err := a.value(*f)
	if err != nil {
		return fmt.Errorf("the oracle: %w", err)
	}
	if !(math.Abs(want-f.want) <= f.budget*a.Model.ScreenShare()+0x1p-52*math.Abs(want)) {
		return fmt.Errorf("a bug in attnconform: the screen gives %v and the oracle %v for %s%v",
			f.want, want, f.output, a.unflatten(*f))
	}
	f.want = want
	return nil
}

func (a *authority) value(f finding) (value float64, err error) {
	if f.output != attn.Out && f.output != attn.LSE {
		return a.gradient(f)
	}
	options, index := oracle.Options{Keep: a.keep}, a.unflatten(f)
	row := oracle.Row{B: index[0], H: index[1], I: index[2]}
	if a.Problem.IsLayer() {
		row = oracle.Row{B: index[0], I: index[1]}
	}
	if _, known := a.rows[row]; !known {
		values, err := oracle.Rows(a.Problem, options, []oracle.Row{row})
		if err != nil {
			return 0, err
		}
		a.rows[row] = values[0]
	}
	if f.output == attn.LSE {
		return a.rows[row].LSE, nil
	}
	return a.rows[row].Out[index[len(index)-1]], nil
}

// OracleWork is about how many big.Float products a problem's whole answer takes.
func OracleWork(p *attn.Problem) int {
	d := p.Dims()
	work := d.B * d.Hq * d.Lq * d.Lk * (d.D + d.Dv + 16)
	if width := d.Hq * d.D; p.IsLayer() {
		work += 4 * d.B * d.Lq * width * width
	}
	if p.DOut != nil {
		work *= 4
	}
	return work
}

// The oracle takes about a tenth of a second for this much.
const wholeGradientLimit = 1 << 21

// knows reports whether the oracle will give the whole of an element's value.
func (a *authority) knows(f finding) bool {
	return f.output == attn.Out || f.output == attn.LSE || f.output == attn.DQ || OracleWork(a.Problem) <= wholeGradientLimit
}

// gradient gives a gradient's true value. In a large problem the oracle works out only the
// row that weighs most in it, which for dq is all of it. The screen's word stands for the rest.
func (a *authority) gradient(f finding) (value float64, err error) {
	if OracleWork(a.Problem) <= wholeGradientLimit {
		if a.gradients == nil {
			if a.gradients, err = oracle.Attend(a.Problem, oracle.Options{Keep: a.keep}); err != nil {
				return 0, err
			}
		}
		return a.gradients[f.output].Float64s()[f.at], nil
	}
	if a.Problem.IsLayer() {
		return f.want, nil
	}
	index := a.unflatten(f)
	r, at := screen.Row{B: index[0], H: index[1], I: index[2]}, index[3]
	if f.output == attn.DK || f.output == attn.DV {
		r, at = a.RowAt(a.backward.heaviestRow[(index[0]*a.Hkv+index[1])*a.Lk+index[2]].row), f.at%(len(a.got[f.output])/(a.B*a.Hkv))
		if r.B != index[0] || a.KVHead(r.H) != index[1] {
			return 0, nil // no row sees the key
		}
	}
	alone := a.alone(r)
	exact, err := oracle.Attend(alone.Problem, oracle.Options{Keep: alone.keep})
	if err != nil || f.output == attn.DQ {
		return valueAt(exact[f.output], at), err
	}
	return f.want + valueAt(exact[f.output], at) - alone.screenGradient(f.output, at), nil
}

func valueAt(t *attn.Tensor, at int) float64 {
	if t == nil {
		return 0
	}
	return t.Float64s()[at]
}

// alone is the trial of one row of an attention problem.
func (t *trial) alone(r screen.Row) *trial {
	p := oneRow(t.Scene, r)
	zeros := attn.Outputs{}
	for _, spec := range p.Specs() {
		zeros[spec.Name] = attn.Zeros(spec.DType, spec.Shape...)
	}
	one := newTrial(screen.New(p), zeros, t.Rules)
	one.budgetOnly = true
	if t.keep != nil {
		one.keep = attn.FromBools(t.keep.Bools()[t.Index(r)*t.Lk:][:t.Lk], 1, 1, 1, t.Lk)
	}
	return one
}

func (t *trial) screenGradient(output string, at int) float64 {
	t.attention()
	return map[string]budget.Sums{attn.DK: t.backward.dk, attn.DV: t.backward.dv, attn.DBias: t.backward.dBias}[output].Val[at]
}
