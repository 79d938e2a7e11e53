package impl

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl/internal/crew"
	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// The query rows that share a KV head form a group, ordered by position and then
// by head. A task takes a block of a group's rows, as panels of one row a lane,
// and walks the keys in tiles, so that every panel uses a tile while it is in cache.
const (
	lanes         = kernel.Lanes
	blockPanels   = 8
	usualTileKeys = 256
)

// call is an [Attention] with its defaults resolved, and the scratch memory that
// outlives it in a pool.
type call[F Float] struct {
	settings[F]
	firstEmpty atomic.Int64 // the lowest index, in norms, of an empty row

	workers      []*worker[F]
	partials     buffer[F]
	partialNorms buffer[Norm[F]]
}

type settings[F Float] struct {
	Attention[F]
	attn.Dims
	kernels *kernel.Set[F]

	q, k, v, bias                        operand[F]
	qAt, kAt, vAt, outAt, biasAt, maskAt strides
	out                                  []F
	norms                                []Norm[F]

	// The scale multiplies Q beforehand unless that could overflow.
	preScale, postScale F
	softcap             F
	lowest              F // the most negative finite value

	groupHeads, groups, groupRows int
	longest                       int // the most keys that any batch has
	tileKeys                      int
	seats                         int

	blocks, blockRows int // of a group
	splits            int // of a group's work, each with a partial result

	grads Gradients[F]
	dOut  []F
}

var singleCalls, doubleCalls sync.Pool

func callPool[F Float]() *sync.Pool {
	if isSingle[F]() {
		return &singleCalls
	}
	return &doubleCalls
}

func isSingle[F Float]() bool { return unsafe.Sizeof(F(0)) == 4 }

func newCall[F Float](a *Attention[F], out []F, norms []Norm[F]) *call[F] {
	c, _ := callPool[F]().Get().(*call[F])
	if c == nil {
		c = new(call[F])
	}
	c.Attention, c.Dims, c.kernels, c.out, c.norms = *a, a.Dims, kernel.Best[F](), out, norms
	c.locateOperands()
	c.resolveScales()
	c.groupHeads, c.groups = c.Hq/c.Hkv, c.B*c.Hkv
	c.groupRows, c.longest = c.groupHeads*c.Lq, c.Lk
	if c.KVLen != nil {
		c.longest = int(slices.Max(c.KVLen))
	}
	c.tileKeys = usualTileKeys
	if c.groupRows <= dotWidth && c.K != nil && c.PageSize >= min(lanes, c.Lk) {
		// Each key is read once, in place, and memory likes long runs. Splits cap them.
		c.tileKeys = c.PageSize
	}
	// A few rows take as long as four, because reading the keys dominates.
	c.seats = crew.Seats(float64(c.groups) * float64(max(c.groupRows, 4)) * float64(c.longest) * float64(c.D+c.Dv))
	for len(c.workers) < c.seats {
		c.workers = append(c.workers, &worker[F]{call: c})
	}
	return c
}

func (c *call[F]) release() {
	// The pool must not keep the caller's arrays alive.
	for _, w := range c.workers[:c.seats] {
		w.ahead = [2][]F{}
	}
	c.settings = settings[F]{}
	callPool[F]().Put(c)
}

func (c *call[F]) locateOperands() {
	widen := halfKernels[F](c.half.dtype).Widen
	c.q, c.bias = operand[F]{c.Q, c.half.q, widen}, operand[F]{c.Bias.Data, c.half.bias, widen}
	c.k, c.v = operand[F]{c.K, c.half.k, widen}, operand[F]{c.V, c.half.v, widen}
	if c.BlockTable == nil {
		c.PageSize = c.Lk
	}
	c.qAt, c.outAt = layoutStrides(c.Layout, c.Hq, c.Lq, c.D), layoutStrides(c.Layout, c.Hq, c.Lq, c.Dv)
	c.kAt, c.vAt = layoutStrides(c.Layout, c.Hkv, c.PageSize, c.D), layoutStrides(c.Layout, c.Hkv, c.PageSize, c.Dv)
	c.biasAt, c.maskAt = broadcastStrides(c.Bias.Shape), broadcastStrides(c.Mask.Shape)
}

func (c *call[F]) resolveScales() {
	scale := 1 / math.Sqrt(float64(c.D))
	if c.Scale != nil {
		scale = *c.Scale
	}
	if c.preScale, c.postScale = F(scale), 1; math.Abs(scale) > 1 {
		c.preScale, c.postScale = 1, F(scale)
	}
	smallest, largest := 0x1p-1022, math.MaxFloat64
	if isSingle[F]() {
		smallest, largest = 0x1p-126, math.MaxFloat32
	}
	c.lowest = F(-largest)
	if c.Softcap != 0 {
		c.softcap = F(min(max(c.Softcap, smallest), 1/smallest)) // its reciprocal is normal too
	}
}

func (c *call[F]) run(job crew.Job, tasks int) { crew.Run(job, tasks, c.seats) }

// normAt is the index in norms of a row.
func (c *call[F]) normAt(b, h, i int) int { return (b*c.Hq+h)*c.Lq + i }

// worker is the scratch memory of one seat, and the block that it is working on.
type worker[F Float] struct {
	*call[F]
	batch, kvHead int
	panels        [blockPanels]panel[F]

	ahead                    [2][]F // what the two products with a tile prefetch
	starts                   [lanes]int
	factors, spareSum        [lanes]F
	dropout                  kernel.Dropout
	scores, gradient, capped buffer[F] // tiles
	addend, staged           buffer[F]
	keys, values             buffer[F]
}
