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
		p := &panels[i]
		total := p.total.take(p.rows * j.Dv)
		for r := range p.rows {
			w.finishRow(p.head[r], p.position[r], p.rowNorm(r), total[r*j.Dv:][:j.Dv])
		}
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
	for tile := reach.firstTile(); !tile.empty(); tile = reach.nextTile(tile) {
		k, v := w.loadTile(tile)
		for i := range panels {
			if keys := w.visibleKeys(&panels[i], tile); !keys.empty() {
				w.attendTile(&panels[i], keys, k.from(keys.lo-tile.lo), v.from(keys.lo-tile.lo))
			}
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
	w.oldPeak = p.peak
	w.kernels.Max(tile, &p.peak)
	p.sharePeaks()
	if !p.begun || p.peak == w.oldPeak {
		return
	}
	factors := w.oldPeak[:]
	w.kernels.Exp(factors, &p.peak, &w.spareSum)
	for lane, factor := range factors {
		p.sum[lane] *= factor
		if lane < p.rows && factor != 1 {
			row := p.total.memory[lane*w.Dv:][:w.Dv]
			w.kernels.Scale(row, row, factor)
		}
	}
}

// sharePeaks gives the lanes of a narrow panel that serve one row the same maximum.
func (p *panel[F]) sharePeaks() {
	for lane := p.width; lane < lanes; lane++ {
		p.peak[lane] = max(p.peak[lane], p.peak[lane-p.width])
	}
	for lane := lanes - p.width - 1; lane >= 0; lane-- {
		p.peak[lane] = p.peak[lane+p.width]
	}
}

func (p *panel[F]) rowNorm(r int) Norm[F] {
	norm := Norm[F]{Max: p.peak[r]}
	for lane := r; lane < lanes; lane += p.width {
		norm.Sum += p.sum[lane]
	}
	return norm
}

// finishRow divides a row's weighted sum of values by its denominator.
func (w *worker[F]) finishRow(head, position int, norm Norm[F], total []F) {
	empty, factor := norm.Sum == 0, F(1)
	if w.Sinks != nil {
		peak := max(norm.Max, w.Sinks[head])
		factor = exp(norm.Max - peak)
		norm = Norm[F]{peak, norm.Sum*factor + exp(w.Sinks[head]-peak)}
	}
	index := w.normAt(w.batch, head, position)
	if w.norms != nil {
		w.norms[index] = norm
	}
	out := w.out[w.outAt.at(w.batch, head, position):][:w.Dv]
	if !empty {
		w.kernels.Scale(out, total, factor/norm.Sum)
		return
	}
	clear(out)
	for w.Strict {
		if first := w.firstEmpty.Load(); first < int64(index) || w.firstEmpty.CompareAndSwap(first, int64(index)) {
			return
		}
	}
}

func exp[F Float](x F) F { return F(math.Exp(float64(x))) }
