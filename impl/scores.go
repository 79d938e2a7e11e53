package impl

import (
	"math"

	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// tileLen is the length of the panel's tile of n keys, in whole vectors.
func (p *panel[F]) tileLen(n int) int { return ceilDiv(n*p.width, lanes) * lanes }

// project returns the tile of products of a packed panel with n rows.
func (w *worker[F]) project(dst *buffer[F], p *panel[F], packed *buffer[F], r rows[F], n, columns int) []F {
	tile := dst.take(p.tileLen(n))
	if p.width <= dotWidth {
		w.kernels.Dots(tile, packed.memory, r.data, p.width, n, columns, r.stride)
	} else {
		w.kernels.MatMul(kernel.Product[F]{
			C: tile, A: r.data, B: packed.memory,
			M: n, N: p.width, K: columns,
			CRow: p.width, ARow: r.stride, ACol: 1, BRow: p.width,
			Ahead: w.ahead[0],
		})
	}
	return tile
}

// accumulate adds to each row of the panel's total the n rows, weighted by a tile.
func (w *worker[F]) accumulate(p *panel[F], tile []F, r rows[F], n, columns int) {
	total := p.total.take(p.width * columns)
	if p.width <= dotWidth {
		if !p.begun {
			clear(total)
		}
		w.kernels.Blend(total, tile, r.data, p.width, n, columns, r.stride)
	} else {
		w.kernels.MatMul(kernel.Product[F]{
			C: total, A: tile, B: r.data,
			M: p.rows, N: columns, K: n,
			CRow: columns, ARow: 1, ACol: p.width, BRow: r.stride,
			Add: p.begun, Ahead: w.ahead[1],
		})
	}
	p.begun = true
}

// logits returns the tile of softcap(scale·q·k).
func (w *worker[F]) logits(p *panel[F], k rows[F], keys span) []F {
	tile := w.project(&w.scores, p, &p.query, k, keys.len(), w.D)
	if w.postScale != 1 {
		w.kernels.Scale(tile, tile, w.postScale)
	}
	if w.softcap != 0 {
		w.kernels.Softcap(tile, w.softcap)
	}
	return tile
}

// biasAndHide turns logits into scores. Hidden ones are overwritten with −Inf,
// not added to, so that it does not matter if they overflowed.
func (w *worker[F]) biasAndHide(tile []F, p *panel[F], keys span) {
	if w.bias.present() {
		w.addBias(tile, p, keys)
	}
	if w.Mask.Data != nil {
		w.hideMasked(tile, p, keys)
	}
	if w.KeyPadding != nil {
		w.hidePadding(tile, p, keys)
	}
	w.hideOutOfRange(tile, p, keys)
	fill(tile[keys.len()*p.width:], F(math.Inf(-1)))
}

func (w *worker[F]) addBias(tile []F, p *panel[F], keys span) {
	addend, starts := w.addend.take(len(tile)), w.rowStarts(p, w.biasAt, keys.lo)
	if w.biasAt.column != 0 {
		w.interleave(addend, &w.bias, starts, keys.len(), 1)
	} else {
		w.interleave(addend, &w.bias, starts, 1, 1)
		for done := p.width; done < len(addend); done *= 2 {
			copy(addend[done:], addend[:done])
		}
	}
	w.kernels.AddBias(tile, addend)
}
