package impl

import (
	"errors"
	"math"

	"github.com/attnconform/attnconform/attn"
)

// Float is a type that attention runs in, and keeps its sums in.
type Float interface{ float32 | float64 }

// Attention describes one call:
//
//	out = softmax(softcap(scale·Q·Kᵀ) + Bias, over the visible keys) · V
//
// Dims, Q, K and V are required. The other fields are unused when zero, and mean
// what their namesakes in [attn.Problem] do. A row that sees no key gives zeros.
// Hidden keys may hold any finite values, and slots past KVLen anything at all.
type Attention[F Float] struct {
	Dims   attn.Dims
	Layout attn.Layout // of Q, K, V, the output and their gradients; the default is BHLD

	Q []F // [B,Hq,Lq,D]
	K []F // [B,Hkv,Lk,D]
	V []F // [B,Hkv,Lk,Dv]

	Scale   *float64 // nil is 1/√D
	Softcap float64
	Bias    Broadcast[F] // −Inf hides a key
	Sinks   []F          // [Hq]

	Causal     bool
	Window     *attn.Window
	Align      attn.Align      // needed by Causal and Window unless Lq = Lk or QOffset is set
	Mask       Broadcast[bool] // true is visible
	KeyPadding []bool          // [B,Lk]; true is padding
	QOffset    []int32         // [B]
	KVLen      []int32         // [B]

	// BlockTable, [B,Lk/PageSize], makes K and V pools of pages of PageSize keys.
	BlockTable []int32
	PageSize   int

	Dropout float64 // the chance that a weight is zeroed
	Seed    uint64  // equal seeds drop the same weights

	Strict bool // report a row that sees no key as [ErrEmptyRow]

	half halves // replaces Q, K, V and Bias.Data, for the engine
}

// Broadcast is an array of [B,Hq,Lq,Lk] in which any axis may have size 1.
type Broadcast[T any] struct {
	Data  []T
	Shape [4]int
}

// Norm is the denominator of one row's softmax, Sum·exp(Max). The two parts are
// kept apart because a large Max would round log(Sum) away.
type Norm[F Float] struct{ Max, Sum F }

// LSE is the row's log-sum-exp: −Inf if it has neither a visible key nor a sink.
func (n Norm[F]) LSE() F { return F(float64(n.Max) + math.Log(float64(n.Sum))) }

// ErrEmptyRow is wrapped by the error for a row that sees no key, in strict mode.
var ErrEmptyRow = errors.New("no visible key")

// Forward writes the output, [B,Hq,Lq,Dv], which must not overlap an input.
// Unless norms is nil it also fills that, [B,Hq,Lq], for [Attention.Backward].
func (a *Attention[F]) Forward(out []F, norms []Norm[F]) error {
	if err := a.validateForward(out, norms); err != nil {
		return err
	}
	c := newCall(a, out, norms)
	defer c.release()
	return c.forward()
}

// Gradients receives the gradients of [Attention], each shaped as its input.
// Bias may be nil.
type Gradients[F Float] struct{ Q, K, V, Bias []F }

// Backward overwrites g with the gradients for dOut, given the out and norms that
// [Attention.Forward] wrote. A key that no row sees gets exactly zero.
func (a *Attention[F]) Backward(g Gradients[F], dOut, out []F, norms []Norm[F]) error {
	if err := a.validateBackward(g, dOut, out, norms); err != nil {
		return err
	}
	c := newCall(a, out, norms)
	defer c.release()
	c.backward(g, dOut)
	return nil
}
