// Package attn is the vocabulary that engines and the suite share: tensors, the
// [Problem] that an [Engine] is asked to solve, and the [Capabilities] it declares.
//
// It checks shapes and moves data. It holds no mask, head-mapping or scale logic,
// so that the oracle and impl cannot agree by sharing a mistake.
package attn
