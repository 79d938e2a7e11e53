package impl

import (
	"cmp"
	"fmt"

	"github.com/attnconform/attnconform/attn"
)

// Cache holds the keys and values of a batch of sequences as they grow, for
// decoding and for prefill in chunks. It serves one goroutine at a time.
type Cache[F Float] struct {
	dims    attn.Dims
	k, v    []F
	lengths []int32
}

// NewCache returns an empty cache for attention of the given sizes. Lk is the most
// tokens that a sequence can hold, and Lq is ignored.
func NewCache[F Float](d attn.Dims) (*Cache[F], error) {
	const maxElements = 1 << 36
	d.Lq = 1
	if err := checkDims(d); err != nil {
		return nil, err
	}
	if elementCount(d.B, d.Hkv, d.Lk, max(d.D, d.Dv)) > maxElements {
		return nil, fmt.Errorf("a cache of sizes %+v is above the limit of %d elements", d, int64(maxElements))
	}
	slots := d.B * d.Hkv * d.Lk
	return &Cache[F]{d, make([]F, slots*d.D), make([]F, slots*d.Dv), make([]int32, d.B)}, nil
}

// Len is the number of tokens in sequence b.
func (c *Cache[F]) Len(b int) int { return int(c.lengths[b]) }

// Append adds n tokens to sequence b, from k [Hkv,n,D] and v [Hkv,n,Dv].
// If they do not fit, the cache is left as it was.
func (c *Cache[F]) Append(b, n int, k, v []F) error {
	d := c.dims
	if err := cmp.Or(c.checkSequence(b), checkSize("k", len(k), d.Hkv, n, d.D), checkSize("v", len(v), d.Hkv, n, d.Dv)); err != nil {
		return err
	}
	if n > d.Lk-c.Len(b) {
		return fmt.Errorf("sequence %d holds %d of %d tokens, and has no room for %d more", b, c.Len(b), d.Lk, n)
	}
	for h := range d.Hkv {
		slot := (b*d.Hkv+h)*d.Lk + c.Len(b)
		copy(c.k[slot*d.D:], k[h*n*d.D:][:n*d.D])
		copy(c.v[slot*d.Dv:], v[h*n*d.Dv:][:n*d.Dv])
	}
	c.lengths[b] += int32(n)
	return nil
}

// Truncate keeps only the first n tokens of sequence b.
func (c *Cache[F]) Truncate(b, n int) error {
	if err := c.checkSequence(b); err != nil {
		return err
	}
	if n < 0 || n > c.Len(b) {
		return fmt.Errorf("sequence %d holds %d tokens, and cannot be cut to %d", b, c.Len(b), n)
	}
	c.lengths[b] = int32(n)
	return nil
}

// Attention describes causal attention over the cache for q, [B,Hq,n,D]: the
// queries of the last n tokens of each sequence. Set any other options on the
// result, and call its Forward.
func (c *Cache[F]) Attention(q []F, n int) Attention[F] {
	d := c.dims
	d.Lq = n
	return Attention[F]{Dims: d, Q: q, K: c.k, V: c.v, KVLen: c.lengths, Causal: true, Align: attn.BottomRight}
}

func (c *Cache[F]) checkSequence(b int) error {
	if b < 0 || b >= c.dims.B {
		return fmt.Errorf("there is no sequence %d in a batch of %d", b, c.dims.B)
	}
	return nil
}
