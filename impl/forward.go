package impl

import (
	"fmt"
	"math"
)

const noEmptyRow = math.MaxInt64

func (c *call[F]) forward() error {
	c.firstEmpty.Store(noEmptyRow)
	if c.groupRows <= lanes && c.longest > splitKeys {
		c.forwardSplit()
	} else {
		c.chooseBlocks(ceilDiv(tasksPerSeat*(c.seats-1), c.groups))
		c.run(blockJob[F]{c}, c.groups*c.blocks)
	}
	if row := int(c.firstEmpty.Load()); c.firstEmpty.Load() != noEmptyRow {
		return fmt.Errorf("row %d of head %d in batch %d has %w", row%c.Lq, row/c.Lq%c.Hq, row/c.Lq/c.Hq, ErrEmptyRow)
	}
	return nil
}

// tasksPerSeat is how finely work is cut, where it can be, to balance the cores.
const tasksPerSeat = 16

// chooseBlocks cuts each group into even blocks, at least so many if it has the rows.
func (c *call[F]) chooseBlocks(atLeast int) {
	panels := ceilDiv(c.groupRows, lanes)
	c.blockRows = lanes * ceilDiv(panels, max(atLeast, ceilDiv(panels, blockPanels)))
	c.blocks = ceilDiv(c.groupRows, c.blockRows)
}

// blockJob has a task for each block of each group.
type blockJob[F Float] struct{ *call[F] }

func (j blockJob[F]) Do(seat, task int) {
	w := j.workers[seat]
	// Late rows go first: under a causal mask they take longest.
	panels := w.attend(task/j.blocks, j.blocks-1-task%j.blocks, span{0, j.Lk})
	for i := range panels {
		w.finish(&panels[i])
	}
}

// attend runs the online softmax of one block over the given keys.
func (w *worker[F]) attend(group, block int, keys span) []panel[F] {
	panels, reach := w.placeBlock(group, block, keys)
	for i := range panels {
		p := &panels[i]
		// A finite start keeps −Inf − (−Inf) out of rows that have seen nothing yet.
		fill(p.peak[:], w.lowest)
		p.sum = [lanes]F{}
		if !p.reach.empty() {
			w.pack(&p.query, p, &w.q, w.qAt, w.D, w.preScale)
		}
	}
	w.walk(panels, reach, w.attendTile)
	for i := range panels {
		p := &panels[i]
		for lane := lanes - 1; lane >= p.width; lane-- { // a narrow panel's row has several lanes
			p.sum[lane-p.width] += p.sum[lane]
		}
	}
	return panels
}

func (w *worker[F]) attendTile(p *panel[F], keys span, k, v rows[F]) {
	tile := w.logits(p, k, keys)
	w.biasAndHide(tile, p, keys)
	w.raisePeak(p, tile)
	w.kernels.Exp(tile, &p.peak, &p.sum)
	w.drop(tile, p, keys)
	w.accumulate(p, tile, v, keys.len(), w.Dv)
}

// raisePeak brings each row's maximum up to date, and rescales its sums to match.
func (w *worker[F]) raisePeak(p *panel[F], tile []F) {
	w.factors = p.peak
	w.kernels.Max(tile, p.width, &p.peak)
	if !p.begun || p.peak == w.factors {
		return
	}
	w.kernels.Exp(w.factors[:], &p.peak, &w.spareSum)
	for lane := range lanes {
		p.sum[lane] *= w.factors[lane]
	}
	w.kernels.ScaleRows(p.total.memory, p.total.memory, w.factors[:], w.evenStarts(p.rows, w.Dv), w.Dv)
}

// finish divides each row's weighted sum of values by its denominator.
func (w *worker[F]) finish(p *panel[F]) {
	starts := w.rowStarts(p, w.outAt, 0)[:p.rows]
	for r, sum := range p.sum[:p.rows] {
		w.factors[r] = 1 / sum
	}
	for r := 0; r < p.rows && (w.Sinks != nil || w.norms != nil); r++ {
		w.finishNorm(p, r)
	}
	w.kernels.ScaleRows(w.out, p.total.take(p.rows*w.Dv), w.factors[:], starts, w.Dv)
	for r, sum := range p.sum[:p.rows] {
		if sum == 0 {
			clear(w.out[starts[r]:][:w.Dv])
			w.noteEmpty(int64(w.normAt(w.batch, p.head[r], p.position[r])))
		}
	}
}

// finishNorm adds a row's sink to its denominator, and stores that.
func (w *worker[F]) finishNorm(p *panel[F], r int) {
	norm := Norm[F]{p.peak[r], p.sum[r]}
	if w.Sinks != nil {
		sink := w.Sinks[p.head[r]]
		peak := max(norm.Max, sink)
		shrink := exp(norm.Max - peak)
		norm = Norm[F]{peak, norm.Sum*shrink + exp(sink-peak)}
		w.factors[r] = shrink / norm.Sum
	}
	if w.norms != nil {
		w.norms[w.normAt(w.batch, p.head[r], p.position[r])] = norm
	}
}

// noteEmpty keeps the lowest empty row, whichever core comes to it first.
func (c *call[F]) noteEmpty(row int64) {
	for c.Strict {
		if first := c.firstEmpty.Load(); first < row || c.firstEmpty.CompareAndSwap(first, row) {
			return
		}
	}
}

func exp[F Float](x F) F { return F(math.Exp(float64(x))) }
