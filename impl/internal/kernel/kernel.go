// Package kernel holds the inner loops of attention, in portable Go and in AVX2.
//
// Most of them work on a tile: the scores of a few query rows against a run of
// keys, stored key by key, so that the score of row r and key j is at j·width+r.
// The width is a power of two up to [Lanes] and the length a multiple of Lanes,
// so each lane of a vector stays with one query row and softmax needs no shuffle.
package kernel

// Lanes is the number of elements that the tile kernels take at a step.
const Lanes = 16

// Float is a type that sums are kept in.
type Float interface{ float32 | float64 }

// Product describes C = A·B, or C += A·B, for C of M×N and A of M×K.
// The other integers are strides; the rows of B and C are contiguous.
type Product[F Float] struct {
	C, A, B                []F
	M, N, K                int
	CRow, ARow, ACol, BRow int
	Add                    bool

	Ahead []F // memory that will be needed soon, to fetch meanwhile
}

// Ranges gives, for each lane, the keys from Lo up to but not including Hi.
type Ranges struct{ Lo, Hi [Lanes]int32 }

// Dropout decides which weights survive. Each lane has a 64-bit stream name, in
// two halves, which is hashed with the position of the key.
type Dropout struct {
	Offset, Salt [Lanes]uint32
	Threshold    uint32 // a hash below it drops the weight
}

// Set is one implementation of every kernel.
type Set[F Float] struct {
	Name string

	// MatMul computes a product. Each element sums its terms in order, so its
	// value does not depend on where in C it lies.
	MatMul func(p Product[F])
	// Dots fills a tile of width 1, 2 or 4 with the products of the rows of q and
	// n rows of k, all of length d.
	Dots func(tile, q, k []F, width, n, d, kRow int)
	// Blend adds to each row of total n rows of v, all of length d, weighted by a
	// tile of width 1, 2 or 4.
	Blend func(total, tile, v []F, width, n, d, vRow int)
	// Interleave sets dst[j·len(starts)+r] to scale·src[starts[r]+j], for j < n.
	Interleave func(dst, src []F, starts []int, n int, scale F)
	// Scale sets dst to factor·src.
	Scale func(dst, src []F, factor F)
	// ScaleRows sets the n elements at dst[starts[r]] to factors[r] times row r of src.
	ScaleRows func(dst, src, factors []F, starts []int, n int)

	// Softcap replaces x with limit·tanh(x/limit).
	Softcap func(tile []F, limit F)
	// AddBias adds bias to the tile. A bias of −Inf wins over any score.
	AddBias func(tile, bias []F)
	// MaskBias writes 0 for true and −Inf for false.
	MaskBias func(dst []F, visible []bool)
	// Clip sets to −Inf each score whose key is outside its lane's range.
	Clip func(tile []F, width, firstKey int, r *Ranges)

	// Max raises each lane of peak to its row's largest score, passing over NaN.
	// The lanes of one row must start out equal.
	Max func(tile []F, width int, peak *[Lanes]F)
	// Exp replaces x ≤ peak with exp(x−peak), and adds the results to sum.
	// Results below the smallest normal number may become zero.
	Exp func(tile []F, peak, sum *[Lanes]F)
	// Drop zeroes the dropped weights and multiplies the others by gain.
	Drop func(tile []F, width, firstKey int, d *Dropout, gain F)

	// SoftmaxGrad multiplies weights by norm, then replaces grad with
	// weights·(grad−delta), or with zero where the weight is zero.
	SoftmaxGrad func(grad, weights []F, norm, delta *[Lanes]F)
	// SoftcapGrad multiplies each non-zero grad by 1−(capped/limit)².
	SoftcapGrad func(grad, capped []F, limit F)

	// F16 and BF16 convert to and from the half types.
	F16, BF16 Half[F]
}

// Half converts between F and a 16-bit type, rounding to nearest.
// The values must be representable in float32.
type Half[F Float] struct {
	Widen  func(dst []F, src []uint16)
	Narrow func(dst []uint16, src []F)
}

// The fastest sets that this processor can run.
var (
	Single = Portable[float32]()
	Double = Portable[float64]()
)

// Best returns [Single] or [Double].
func Best[F Float]() *Set[F] {
	if set, ok := any(Single).(*Set[F]); ok {
		return set
	}
	return any(Double).(*Set[F])
}
