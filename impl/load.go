package impl

// dotWidth is the widest panel whose scores come from dot products. Wider ones
// fill a vector with rows, and need no sum across lanes.
const dotWidth = 4

// gather copies n elements from each start into the rows of a matrix.
func gather[F Float](dst *buffer[F], o *operand[F], starts []int, n int) []F {
	matrix := dst.take(len(starts) * n)
	for r, start := range starts {
		o.read(matrix[r*n:][:n], start)
	}
	return matrix
}

// interleave copies n elements from each start into the columns of a tile.
func (w *worker[F]) interleave(tile []F, o *operand[F], starts []int, n int, scale F) {
	source := o.values
	if source == nil {
		source = gather(&w.staged, o, starts, n)
		starts = w.evenStarts(len(starts), n)
	}
	w.kernels.Interleave(tile, source, starts, n, scale)
}

func (w *worker[F]) evenStarts(count, stride int) []int {
	for r := range count {
		w.starts[r] = r * stride
	}
	return w.starts[:count]
}

// pack stores a panel's rows of Q or dOut, scaled, as [worker.project] wants them.
func (w *worker[F]) pack(dst *buffer[F], p *panel[F], o *operand[F], s strides, columns int, scale F) {
	starts := w.rowStarts(p, s, 0)
	if p.width > dotWidth {
		w.interleave(dst.take(p.width*columns), o, starts, columns, scale)
		return
	}
	matrix := gather(dst, o, starts, columns)
	w.kernels.Scale(matrix, matrix, scale)
}

// walk visits each panel with the keys and values of each tile that it may see.
// Tiles end on multiples of tileKeys, so the order of a row's sums does not depend
// on the block that the row is in.
func (w *worker[F]) walk(panels []panel[F], reach span, visit func(p *panel[F], keys span, k, v rows[F])) {
	for lo := reach.lo; lo < reach.hi; {
		tile := span{lo, min(reach.hi, lo+w.tileKeys-lo%w.tileKeys)}
		k, v := w.loadRows(&w.keys, &w.k, w.kAt, w.D, tile), w.loadRows(&w.values, &w.v, w.vAt, w.Dv, tile)
		for i := range panels {
			if keys := w.visibleKeys(&panels[i], tile); !keys.empty() {
				w.ahead[0], w.ahead[1] = k.following(tile.len(), w.D, i, len(panels)), v.following(tile.len(), w.Dv, i, len(panels))
				visit(&panels[i], keys, k.from(keys.lo-lo), v.from(keys.lo-lo))
			}
		}
		lo = tile.hi
	}
}

// following is part i of n of the memory after a tile that was read in place: the
// next tile, or the first of the next head.
func (r rows[F]) following(keys, columns, i, n int) []F {
	size := keys * columns
	if r.stride != columns || 2*size > len(r.data) {
		return nil
	}
	return r.data[size+i*(size/n):][:size/n]
}

// loadRows returns a tile's rows of K or V, in place where it can.
func (w *worker[F]) loadRows(dst *buffer[F], o *operand[F], s strides, columns int, tile span) rows[F] {
	start, run := w.locateKey(s, tile.lo)
	if o.values != nil && run >= tile.len() {
		return rows[F]{o.values[start:], s.row}
	}
	matrix := dst.take(tile.len() * columns)
	for key := tile.lo; key < tile.hi; key += run {
		start, run = w.locateKey(s, key)
		if run = min(run, tile.hi-key); s.row != columns {
			run = 1
		}
		o.read(matrix[(key-tile.lo)*columns:][:run*columns], start)
	}
	return rows[F]{matrix, columns}
}

// locateKey returns where a key starts, and how many keys its page has from there on.
func (w *worker[F]) locateKey(s strides, key int) (start, run int) {
	page, slot := w.batch, key
	if w.BlockTable != nil {
		page, slot = int(w.BlockTable[(w.batch*w.Lk+key)/w.PageSize]), key%w.PageSize
	}
	return s.at(page, w.kvHead, slot), w.PageSize - slot
}
