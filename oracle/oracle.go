package oracle

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/attnconform/attnconform/attn"
)

// Options are what the oracle needs to know besides the problem.
type Options struct {
	// Strict makes a row with no visible key an [ErrEmptyRow].
	Strict bool
	// Keep, Bool [B,Hq,Lq,Lk], marks the weights that dropout kept. It is needed
	// when the problem drops any, and is otherwise ignored.
	Keep *attn.Tensor
}

// ErrEmptyRow is wrapped in strict mode when a row sees no key.
var ErrEmptyRow = errors.New("no key is visible")

// Row names a query by batch, head and position. H is ignored for a layer.
type Row struct{ B, H, I int }

// RowValue is one row of the answer.
type RowValue struct {
	Out []float64 // Dv elements, or C for a layer
	LSE float64   // ln Σ exp(score), with the sink; zero for a layer
}

// Attend returns every output that p.Specs lists, as F64 tensors.
func Attend(p *attn.Problem, o Options) (attn.Outputs, error) {
	a, err := prepare(p, o)
	if err != nil {
		return nil, err
	}
	values, err := a.forward(a.everyRow(), p.ReturnLSE)
	if err != nil {
		return nil, err
	}
	elements := map[string][]float64{}
	if p.DOut != nil {
		elements = a.certainGradients()
	}
	for _, value := range values {
		elements[attn.Out] = append(elements[attn.Out], value.Out...)
		elements[attn.LSE] = append(elements[attn.LSE], value.LSE)
	}
	outputs := attn.Outputs{}
	for _, spec := range p.Specs() {
		outputs[spec.Name] = attn.FromFloats(attn.F64, elements[spec.Name], spec.Shape...)
	}
	return outputs, nil
}

// Rows returns the chosen rows of the output, and reads only what they need.
func Rows(p *attn.Problem, o Options, rows []Row) ([]RowValue, error) {
	a, err := prepare(p, o)
	if err != nil {
		return nil, err
	}
	d := a.dims
	for _, row := range rows {
		if p.IsLayer() {
			row.H = 0
		}
		if min(row.B, row.H, row.I) < 0 || row.B >= d.B || row.H >= d.Hq || row.I >= d.Lq {
			return nil, fmt.Errorf("row %+v is outside B = %d, Hq = %d, Lq = %d", row, d.B, d.Hq, d.Lq)
		}
	}
	return a.forward(rows, true)
}

func prepare(p *attn.Problem, o Options) (*attention, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	d := p.Dims()
	if shape := []int{d.B, d.Hq, d.Lq, d.Lk}; p.Drops() &&
		(o.Keep == nil || o.Keep.DType != attn.Bool || !slices.Equal(o.Keep.Shape, shape) || len(o.Keep.Data) != o.Keep.Len()) {
		return nil, fmt.Errorf("dropout needs the kept weights as bool%v, and has %v", shape, o.Keep)
	}
	a := &attention{Problem: p, dims: d, options: o}
	if p.IsLayer() {
		a.project()
	} else {
		a.q, a.k, a.v = matrixOf(p.Q), matrixOf(p.K), matrixOf(p.V)
	}
	return a, nil
}

func (a *attention) everyRow() []Row {
	heads := a.dims.Hq
	if a.IsLayer() {
		heads = 1
	}
	rows := make([]Row, a.dims.B*heads*a.dims.Lq)
	for index := range rows {
		rows[index] = a.rowAt(index, heads)
	}
	return rows
}

// The first precisions settle nearly all ordinary input. Raising them ends even
// for a result of exactly zero, once the error is below the least float64.
const (
	forwardBits  precision = 96
	backwardBits precision = 128
)

// raised reaches in two steps the 1,200 bits or so that such a zero needs.
func (p precision) raised() precision { return 3*p + 96 }

func (a *attention) forward(rows []Row, withLSE bool) ([]RowValue, error) {
	for _, row := range rows {
		if a.options.Strict && len(a.visibleKeys(row)) == 0 {
			return nil, fmt.Errorf("batch %d, head %d, row %d: %w", row.B, row.H, row.I, ErrEmptyRow)
		}
	}
	values := make([]RowValue, len(rows))
	inParallel(len(rows), func(n int) {
		for p, certain := forwardBits, false; !certain; p = p.raised() {
			values[n], certain = a.rowValue(p, rows[n], withLSE)
		}
	})
	return values, nil
}

func (a *attention) rowValue(p precision, row Row, withLSE bool) (value RowValue, certain bool) {
	if a.IsLayer() {
		value.Out, certain = roundAll(a.layerOutput(p, row))
		return value, certain
	}
	s := a.softmax(p, row)
	if value.Out, certain = roundAll(a.output(p, row, s)); certain && withLSE {
		value.LSE, certain = s.logSumExp(p)
	}
	return value, certain
}

func (a *attention) certainGradients() map[string][]float64 {
	compute := a.attentionGradients
	if a.IsLayer() {
		compute = a.layerGradients
	}
	values := map[string][]float64{}
	for p, certain := backwardBits, false; !certain; p = p.raised() {
		for name, balls := range compute(p) {
			if values[name], certain = roundAll(balls); !certain {
				break
			}
		}
	}
	return values
}

// inParallel calls work once for each index below count.
func inParallel(count int, work func(index int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for index := int(next.Add(1)); index <= count; index = int(next.Add(1)) {
				work(index - 1)
			}
		})
	}
	workers.Wait()
}
