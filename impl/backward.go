package impl

import "github.com/attnconform/attnconform/impl/internal/kernel"

// backwardTasks is the fewest tasks wanted. With fewer groups than this, each is
// split, and every split sums dK and dV of its own. The number is fixed so that
// the result does not depend on the number of cores.
const backwardTasks = 8

func (c *call[F]) backward(g Gradients[F], dOut []F) {
	c.grads, c.dOut = g, dOut
	c.chooseBlocks(1)
	if g.Bias != nil {
		clear(g.Bias)
		c.splits = 1
		c.run(biasJob[F]{c}, c.Bias.Shape[0]*min(c.Bias.Shape[1], c.Hkv))
		return
	}
	c.splits = min(c.blocks, ceilDiv(backwardTasks, c.groups))
	c.partials.take(c.groups * (c.splits - 1) * c.Lk * (c.D + c.Dv))
	c.run(gradientJob[F]{c}, c.groups*c.splits)
	if c.splits > 1 {
		c.run(gradientSumJob[F]{c}, c.groups)
	}
}

// gradientJob has a task for each split of each group.
type gradientJob[F Float] struct{ *call[F] }

func (j gradientJob[F]) Do(seat, task int) {
	j.workers[seat].differentiate(task/j.splits, task%j.splits)
}

// biasJob has a task for each set of groups that add to the same part of dBias.
type biasJob[F Float] struct{ *call[F] }

func (j biasJob[F]) Do(seat, task int) {
	batches, heads := j.Bias.Shape[0], min(j.Bias.Shape[1], j.Hkv)
	for b := task / heads; b < j.B; b += batches {
		for h := task % heads; h < j.Hkv; h += heads {
			j.workers[seat].differentiate(b*j.Hkv+h, 0)
		}
	}
}

// gradientSumJob has a task for each group, which adds its later splits to the first.
type gradientSumJob[F Float] struct{ *call[F] }

func (j gradientSumJob[F]) Do(_, group int) {
	dK, dV := j.keyGradients(group, 0)
	for split := 1; split < j.splits; split++ {
		partK, partV := j.keyGradients(group, split)
		addRows(dK, partK, j.Lk, j.D)
		addRows(dV, partV, j.Lk, j.Dv)
	}
}

func addRows[F Float](dst, src rows[F], n, columns int) {
	for i := range n {
		sum := dst.row(i, columns)
		for c, x := range src.row(i, columns) {
			sum[c] += x
		}
	}
}

// keyGradients is where a split sums dK and dV. The first uses the caller's arrays.
func (c *call[F]) keyGradients(group, split int) (dK, dV rows[F]) {
	if b, h := group/c.Hkv, group%c.Hkv; split == 0 {
		return rows[F]{c.grads.K[c.kAt.at(b, h, 0):], c.kAt.row}, rows[F]{c.grads.V[c.vAt.at(b, h, 0):], c.vAt.row}
	}
	part := c.partials.memory[(group*(c.splits-1)+split-1)*c.Lk*(c.D+c.Dv):]
	return rows[F]{part, c.D}, rows[F]{part[c.Lk*c.D:], c.Dv}
}

// differentiate handles the blocks of a group that fall to one split.
func (w *worker[F]) differentiate(group, split int) {
	dK, dV := w.keyGradients(group, split)
	for key := range w.Lk {
		clear(dK.row(key, w.D))
		clear(dV.row(key, w.Dv))
	}
	for block := split; block < w.blocks; block += w.splits {
		panels, reach := w.placeBlock(group, block, span{0, w.Lk})
		for i := range panels {
			w.loadGradients(&panels[i])
		}
		w.walk(panels, reach, func(p *panel[F], keys span, k, v rows[F]) {
			w.differentiateTile(p, keys, k, v, dK.from(keys.lo), dV.from(keys.lo))
		})
		for i := range panels {
			w.storeQueryGradient(&panels[i])
		}
	}
	for key := 0; key < w.Lk && w.postScale != 1; key++ {
		w.kernels.Scale(dK.row(key, w.D), dK.row(key, w.D), w.postScale)
	}
}

// loadGradients reads a panel's Q and dOut, both packed and as rows, and its norms.
func (w *worker[F]) loadGradients(p *panel[F]) {
	dOut := operand[F]{values: w.dOut}
	queryRows := gather(&p.queryRows, &w.q, w.rowStarts(p, w.qAt, 0), w.D)
	w.kernels.Scale(queryRows, queryRows, w.preScale)
	w.pack(&p.query, p, &w.q, w.qAt, w.D, w.preScale)
	gather(&p.dOutRows, &dOut, w.rowStarts(p, w.outAt, 0), w.Dv)
	w.pack(&p.dOut, p, &dOut, w.outAt, w.Dv, 1)

	delta := w.gradient.take(lanes)
	for r, start := range w.rowStarts(p, w.outAt, 0) {
		w.kernels.Dots(delta[r:], w.dOut[start:], w.out[start:], 1, 1, w.Dv, w.Dv)
	}
	for lane := range lanes {
		r := lane & (p.width - 1)
		norm := w.norms[w.normAt(w.batch, p.head[r], p.position[r])]
		p.peak[lane], p.delta[lane], p.norm[lane] = norm.Max, delta[r], 0
		if norm.Sum != 0 {
			p.norm[lane] = 1 / norm.Sum
		}
	}
}

// differentiateTile recomputes a tile's weights, from the very bits of the forward
// pass's scores, and adds its share to every gradient.
func (w *worker[F]) differentiateTile(p *panel[F], keys span, k, v, dK, dV rows[F]) {
	weights := w.logits(p, k, keys)
	if w.softcap != 0 {
		copy(w.capped.take(len(weights)), weights)
	}
	w.biasAndHide(weights, p, keys)
	w.kernels.Exp(weights, &p.peak, &w.spareSum)

	grad := w.project(&w.gradient, p, &p.dOut, v, keys.len(), w.Dv)
	w.drop(grad, p, keys)
	w.kernels.SoftmaxGrad(grad, weights, &p.norm, &p.delta)
	w.drop(weights, p, keys)
	w.scatter(dV, p, weights, &p.dOutRows, keys.len(), w.Dv)

	if w.grads.Bias != nil {
		w.addBiasGradient(grad, p, keys)
	}
	if w.softcap != 0 {
		w.kernels.SoftcapGrad(grad, w.capped.memory, w.softcap)
	}
	w.scatter(dK, p, grad, &p.queryRows, keys.len(), w.D)
	w.accumulate(p, grad, k, keys.len(), w.D)
}

// scatter adds to each of n keys the panel's rows, weighted by a tile.
func (w *worker[F]) scatter(dst rows[F], p *panel[F], tile []F, src *buffer[F], n, columns int) {
	w.kernels.MatMul(kernel.Product[F]{
		C: dst.data, A: tile, B: src.memory,
		M: n, N: columns, K: p.rows,
		CRow: dst.stride, ARow: p.width, ACol: 1, BRow: columns,
		Add: true,
	})
}

func (w *worker[F]) addBiasGradient(grad []F, p *panel[F], keys span) {
	for r, start := range w.rowStarts(p, w.biasAt, keys.lo)[:p.rows] {
		row, step := w.grads.Bias[start:], w.biasAt.column
		for j := range keys.len() {
			row[j*step] += grad[j*p.width+r]
		}
	}
}

func (w *worker[F]) storeQueryGradient(p *panel[F]) {
	total := p.total.take(p.rows * w.D)
	if !p.begun {
		clear(total)
	}
	fill(w.factors[:], w.preScale*w.postScale)
	w.kernels.ScaleRows(w.grads.Q, total, w.factors[:], w.rowStarts(p, w.qAt, 0)[:p.rows], w.D)
}
