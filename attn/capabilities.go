package attn

import (
	"cmp"
	"fmt"
	"slices"
)

// EmptyRows is what an engine does with a row that sees no key.
type EmptyRows string

// The policies. An average of the hidden values is a leak, not a policy.
const (
	EmptyZero      EmptyRows = "zero"
	EmptyNaN       EmptyRows = "nan"
	EmptyError     EmptyRows = "error"     // a call with any empty row is refused
	EmptyUndefined EmptyRows = "undefined" // such rows are never judged
)

// Capabilities are what an engine declares about itself. The zero value is plain
// f32 attention with no options. The JSON names are also those of the protocol's
// greeting and of a Python function's conform attribute.
type Capabilities struct {
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`

	Level     Level     `json:"level,omitempty"`      // default AttentionLevel
	DTypes    []DType   `json:"dtype,omitempty"`      // default F32
	Layout    Layout    `json:"layout,omitempty"`     // default BHLD
	Align     Align     `json:"align,omitempty"`      // default: probed
	EmptyRows EmptyRows `json:"empty_rows,omitempty"` // default: probed
	Precision string    `json:"precision,omitempty"`  // as the --precision flag; default "auto"

	Features    []Feature   `json:"features,omitempty"`    // supported: an error on one is a failure
	Probe       []Feature   `json:"probe,omitempty"`       // supported if a tiny problem is answered
	Unsupported []Feature   `json:"unsupported,omitempty"` // never tried; overrides the two above
	Exclusive   [][]Feature `json:"exclusive,omitempty"`   // sets that cannot all be used at once

	HeadSizes      []int `json:"head_sizes,omitempty"`      // the only D and Dv allowed
	LengthMultiple int   `json:"length_multiple,omitempty"` // divides Lq and Lk
	MaxLength      int   `json:"max_length,omitempty"`
	MaxHeadSize    int   `json:"max_head_size,omitempty"`
	MaxHeads       int   `json:"max_heads,omitempty"`
	MaxBatch       int   `json:"max_batch,omitempty"`
	SquareOnly     bool  `json:"square_only,omitempty"` // Lq = Lk
	FewShapes      bool  `json:"few_shapes,omitempty"`  // each new shape costs a compilation

	// Promises, which are checked only when they are made.
	Deterministic    bool `json:"deterministic,omitempty"`      // a repeated call gives the same bits
	HiddenNaNSafe    bool `json:"hidden_nan_safe,omitempty"`    // NaN in a hidden key or value stays out
	RejectsBadShapes bool `json:"rejects_bad_shapes,omitempty"` // mismatched shapes get an error
}

// Validate reports a name or limit that means nothing.
func (c Capabilities) Validate() error {
	errs := []error{
		oneOf("level", c.Level, AttentionLevel, LayerLevel),
		oneOf("layout", c.Layout, BHLD, BLHD, BLD),
		oneOf("align", c.Align, TopLeft, BottomRight),
		oneOf("empty_rows", c.EmptyRows, EmptyZero, EmptyNaN, EmptyError, EmptyUndefined),
	}
	for _, dtype := range c.DTypes {
		if !dtype.IsFloat() {
			errs = append(errs, fmt.Errorf("dtype is %q, and must be one of %v", dtype, FloatTypes()))
		}
	}
	for _, feature := range slices.Concat(c.Features, c.Probe, c.Unsupported, slices.Concat(c.Exclusive...)) {
		errs = append(errs, oneOf("a feature", feature, AllFeatures()...))
	}
	if limit := min(c.LengthMultiple, c.MaxLength, c.MaxHeadSize, c.MaxHeads, c.MaxBatch); limit < 0 {
		errs = append(errs, fmt.Errorf("a limit is %d, and must not be negative", limit))
	}
	if c.MaxLength > 0 && c.LengthMultiple > c.MaxLength {
		errs = append(errs, fmt.Errorf("length_multiple %d is above max_length %d", c.LengthMultiple, c.MaxLength))
	}
	if len(c.HeadSizes) > 0 && slices.Min(c.HeadSizes) < 1 {
		errs = append(errs, fmt.Errorf("head_sizes is %v, and each must be positive", c.HeadSizes))
	}
	return cmp.Or(errs...)
}
