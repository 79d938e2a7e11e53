// Package workload describes the calls that impl is timed on.
package workload

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
)

// The shapes that are timed by default, forward alone and with the backward pass.
const (
	ForwardShapes = "1,4,4,16,16,32,1;8,12,12,128,128,64,0;1,12,12,512,512,64,0;1,12,12,1024,1024,64,1;" +
		"1,8,2,2048,2048,128,1;2,5,5,333,333,80,1;1,32,8,1,4096,128,0"
	TrainingShapes = "8,12,12,128,128,64,0;1,12,12,512,512,64,0;1,12,12,1024,1024,64,1;1,8,2,1024,1024,128,1;2,5,5,333,333,80,1"
)

// Syntax describes what [Parse] reads.
const Syntax = "B,Hq,Hkv,Lq,Lk,D,causal, with ; between shapes"

// Shape is one float32 call. A causal mask is aligned top-left, as the peers' is.
type Shape struct {
	attn.Dims
	Causal bool
}

// Parse reads a list of shapes.
func Parse(list string) ([]Shape, error) {
	var shapes []Shape
	for text := range strings.SplitSeq(list, ";") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		shape, ok := parseOne(strings.Split(text, ","))
		if !ok {
			return nil, fmt.Errorf("shape %q is not %s: sizes are positive, Hkv divides Hq, and causal is 0 or 1", text, Syntax)
		}
		shapes = append(shapes, shape)
	}
	return shapes, nil
}

func parseOne(fields []string) (Shape, bool) {
	var n [6]int
	if len(fields) != len(n)+1 {
		return Shape{}, false
	}
	for i := range n {
		var err error
		if n[i], err = strconv.Atoi(strings.TrimSpace(fields[i])); err != nil || n[i] < 1 {
			return Shape{}, false
		}
	}
	causal, err := strconv.ParseBool(strings.TrimSpace(fields[len(n)]))
	d := attn.Dims{B: n[0], Hq: n[1], Hkv: n[2], Lq: n[3], Lk: n[4], D: n[5], Dv: n[5]}
	return Shape{d, causal}, err == nil && d.Hq%d.Hkv == 0
}

// String is the inverse of [Parse].
func (s Shape) String() string {
	causal := 0
	if s.Causal {
		causal = 1
	}
	return fmt.Sprintf("%d,%d,%d,%d,%d,%d,%d", s.B, s.Hq, s.Hkv, s.Lq, s.Lk, s.D, causal)
}

// FLOPs counts the useful work of the forward pass: two products over the visible pairs.
func (s Shape) FLOPs() float64 {
	pairs := s.Lq * s.Lk
	if n := min(s.Lq, s.Lk); s.Causal {
		pairs = n*(n+1)/2 + (s.Lq-n)*s.Lk
	}
	return 4 * float64(s.B*s.Hq*s.D) * float64(pairs)
}

// TrainingFLOPs adds the backward pass's five products.
func (s Shape) TrainingFLOPs() float64 { return 3.5 * s.FLOPs() }

// Attention returns the call, on standard normal inputs.
func (s Shape) Attention() *impl.Attention[float32] {
	queries, keys := s.B*s.Hq*s.Lq*s.D, s.B*s.Hkv*s.Lk*s.D
	return &impl.Attention[float32]{
		Dims: s.Dims, Q: Normal(queries), K: Normal(keys), V: Normal(keys), Causal: s.Causal, Align: attn.TopLeft,
	}
}

// Forward returns a function that makes the call once.
func (s Shape) Forward() func() error {
	a := s.Attention()
	out := make([]float32, len(a.Q))
	return func() error { return a.Forward(out, nil) }
}

// Training returns a function that makes the call and then finds dQ, dK and dV.
func (s Shape) Training() func() error {
	a := s.Attention()
	out, dOut, norms := make([]float32, len(a.Q)), Normal(len(a.Q)), make([]impl.Norm[float32], s.B*s.Hq*s.Lq)
	g := impl.Gradients[float32]{Q: make([]float32, len(a.Q)), K: make([]float32, len(a.K)), V: make([]float32, len(a.V))}
	return func() error {
		if err := a.Forward(out, norms); err != nil {
			return err
		}
		return a.Backward(g, dOut, out, norms)
	}
}

// Normal returns n draws from the standard normal distribution.
func Normal(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rand.NormFloat64())
	}
	return values
}
