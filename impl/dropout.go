package impl

// drop applies dropout to a tile. Whether a weight survives depends only on the
// seed, its row and its key, so the backward pass needs no stored mask.
func (w *worker[F]) drop(tile []F, p *panel[F], keys span) {
	if w.Dropout == 0 {
		return
	}
	d, seed := &w.dropout, scramble(w.Seed)
	d.Threshold = uint32(w.Dropout * (1 << 32))
	for lane := range lanes {
		r := lane & (p.width - 1)
		stream := scramble(seed + uint64(w.normAt(w.batch, p.head[r], p.position[r])))
		d.Offset[lane], d.Salt[lane] = uint32(stream), uint32(stream>>32)
	}
	w.kernels.Drop(tile, p.width, keys.lo, d, F(1/(1-w.Dropout)))
}

// scramble is the output function of SplitMix64, applied to the nth state.
func scramble(n uint64) uint64 {
	x := (n + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
