package attn

import (
	"fmt"
	"math"
)

// DType is a tensor's element type.
type DType string

// The element types. Attention runs in the first four.
const (
	F64  DType = "f64"
	F32  DType = "f32"
	F16  DType = "f16"
	BF16 DType = "bf16"
	Bool DType = "bool"
	I32  DType = "i32"
)

// FloatTypes lists the types that attention runs in.
func FloatTypes() []DType { return []DType{F64, F32, F16, BF16} }

// IsFloat reports whether attention can run in d.
func (d DType) IsFloat() bool { return d == F64 || d == F32 || d == F16 || d == BF16 }

// Size is the number of bytes in one element, or 0 for an unknown type.
func (d DType) Size() int {
	switch d {
	case F64:
		return 8
	case F32, I32:
		return 4
	case F16, BF16:
		return 2
	case Bool:
		return 1
	}
	return 0
}

// Format describes a binary floating-point type.
type Format struct {
	Bits      int     // significand bits, the implicit one included
	MinNormal float64 // smallest positive normal value
	Max       float64 // largest finite value
}

// Format describes a float type. It panics on any other.
func (d DType) Format() Format {
	switch d {
	case F64:
		return Format{53, 0x1p-1022, math.MaxFloat64}
	case F32:
		return Format{24, 0x1p-126, math.MaxFloat32}
	case F16:
		return Format{11, 0x1p-14, 65504}
	case BF16:
		return Format{8, 0x1p-126, 0x1.fep127}
	}
	panic(fmt.Sprintf("attn: %q is not a float type", string(d)))
}

// Roundoff is the largest relative error of rounding a normal value to nearest.
func (f Format) Roundoff() float64 { return math.Float64frombits(uint64(1023-f.Bits) << 52) }

// Round rounds x once, to nearest with ties to even.
func (f Format) Round(x float64) float64 {
	if f.Bits == 53 || math.IsNaN(x) {
		return x
	}
	drop := uint(53 - f.Bits)
	size := math.Abs(x)
	if size < f.MinNormal {
		// Adding this constant pushes every bit below the subnormal spacing out.
		shifter := float64(f.MinNormal * float64(uint64(1)<<drop))
		return math.Copysign(size+shifter-shifter, x)
	}
	bits := math.Float64bits(size)
	bits += 1<<(drop-1) - 1 + bits>>drop&1
	size = math.Float64frombits(bits >> drop << drop)
	if size > f.Max {
		size = math.Inf(1)
	}
	return math.Copysign(size, x)
}
