package recipe

import (
	"math/bits"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
)

var coin = rapid.Bool()

// Below draws evenly from 0 … n−1. rapid's own integers favour small values, which
// would seldom reach a tile edge; its booleans are fair and shrink to false.
func Below(t *rapid.T, n int) int {
	width := bits.Len(uint(n - 1))
	if n&(n-1) != 0 {
		width++
	}
	draw := 0
	for range width {
		if draw *= 2; coin.Draw(t, "bit") {
			draw++
		}
	}
	return draw * n >> width
}

// Pick draws one of the choices evenly, and shrinks toward the first.
func Pick[T any](t *rapid.T, choices ...T) T { return choices[Below(t, len(choices))] }

// OneIn is true with chance 1/n.
func OneIn(t *rapid.T, n int) bool { return Below(t, n) == n-1 }

// Tiles are the block sizes that kernels commonly use, powers of two aside.
var Tiles = []int{12, 24, 48, 80, 96, 112, 160, 192, 224, 384, 768}

// HeadSizes are the sizes of real models, and their awkward neighbours.
var HeadSizes = []int{1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 20, 24, 31, 32, 33, 40, 48, 56, 63, 64, 65, 72, 80, 88, 96,
	100, 111, 112, 120, 127, 128, 129, 144, 160, 192, 224, 255, 256}

// edge draws a length up to about limit: on a multiple of a tile, one off it, or anywhere.
func edge(t *rapid.T, limit int) int {
	tile := Pick(t, 16, 32, 64, 128, 64, 256, 48, 512)
	for tile > limit {
		tile /= 2
	}
	return tile*(1+Below(t, limit/tile)) + Pick(t, 1, 0, -1, 1-Below(t, tile))
}

func drawLengths(t *rapid.T) (lq, lk int) {
	few := func(n int) int { return 1 + Below(t, n) }
	square := func(n int) (int, int) { return n, n }
	switch Below(t, 16) {
	case 0, 1:
		return square(few(8))
	case 2, 3:
		return few(8), few(8)
	case 4, 5:
		return square(few(40))
	case 6, 7:
		return few(32), few(64)
	case 8, 9:
		return square(edge(t, 128))
	case 10:
		return square(edge(t, 256))
	case 11:
		return edge(t, 128), edge(t, 256)
	case 12:
		return 1, edge(t, 256)
	case 13:
		return Pick(t, 1, 1, 2, 4), edge(t, 2048)
	case 14:
		return few(16), edge(t, 512)
	}
	return edge(t, 512), few(32)
}

// DrawPattern draws a pattern in any broadcast form.
func DrawPattern(t *rapid.T) Pattern {
	p := Pattern{Kind: Pick(t, Scattered, Trailing, Leading, Scattered, Middle, Blocks, Band, Past, Holes, Lone, Open)}
	if p.Broadcast = Below(t, 8); OneIn(t, 16) {
		p.Broadcast |= 8
	}
	p.Tile = Pick(t, 1, 1, 1, 4, 16, 32, 64, 128)
	return p
}

// DrawWindow draws a window with sides from zero to beyond the keys.
func DrawWindow(t *rapid.T, lk int) *attn.Window {
	side := func() int {
		return Pick(t, 1, 0, -1, 2+Below(t, 6), Below(t, lk+1), Below(t, lk+1), lk, edge(t, max(16, lk)))
	}
	w := attn.Window{side(), Pick(t, 0, side())}
	return &w
}

// DrawBias draws a bias that hides keys or not.
func DrawBias(t *rapid.T) Bias {
	b := Bias{Pattern: DrawPattern(t), Gain: Pick(t, 0, 0, 0.25, 8), Slopes: OneIn(t, 4)}
	if !OneIn(t, 4) {
		b.Kind, b.Tile = Open, 0
	}
	return b
}

func drawScores(t *rapid.T) Scores {
	return Pick(t, Scores{}, Scores{}, Scores{}, Scores{}, Scores{}, Scores{Level: 2}, Scores{Level: 2}, Scores{Level: 0.25},
		Scores{Kind: Flat}, Scores{Ramp, 0.25}, Scores{Ramp, -0.125}, Scores{Shifted, -12}, Scores{Split, 8},
		Scores{Climb, 1.0 / 64}, Scores{Jump, 6}, Scores{Sink, 6})
}

// Draw draws a forward problem with any mix of shapes and options.
func Draw(t *rapid.T) Recipe {
	var r Recipe
	r.Lq, r.Lk = drawLengths(t)
	r.B, r.Hkv = Pick(t, 1, 2, 2, 3, 1, 2, 3, 5), Pick(t, 1, 2, 2, 3, 1, 2, 4, 6)
	r.Hq = r.Hkv * Pick(t, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 7, 8)
	r.D = Pick(t, 4, 8, 16, 32, 64, 1+Below(t, 16), 1+Below(t, 16), Pick(t, HeadSizes...))
	if r.Dv = r.D; OneIn(t, 4) {
		r.Dv = Pick(t, HeadSizes[:27]...)
	}
	r.Scores, r.Values = drawScores(t), Pick(t, NormalValues, Folded, Marked, Folded)
	drawOptions(t, &r)
	r.Variant = Below(t, 256)
	r.Trim(1 << 21)
	return r
}

func drawOptions(t *rapid.T, r *Recipe) {
	if OneIn(t, 4) {
		r.Scale = new(Pick(t, 1, 0.5, 0.125, 0.3, 0.04, 0.7))
	}
	r.Causal, r.Align = OneIn(t, 2), Pick(t, attn.TopLeft, attn.BottomRight)
	if OneIn(t, 4) {
		r.Window = DrawWindow(t, r.Lk)
	}
	if OneIn(t, 3) {
		r.Mask = DrawPattern(t)
	}
	if OneIn(t, 4) {
		r.Padding = Pattern{Kind: Pick(t, Trailing, Leading, Scattered, Middle), Tile: Pick(t, 1, 1, 16, 64)}
	}
	if OneIn(t, 3) {
		r.Bias = DrawBias(t)
	}
	if OneIn(t, 4) {
		r.Softcap = Pick(t, 2.0, 1, 5, 0.5, 30, 50)
	}
	if OneIn(t, 8) {
		r.Strides = Pick(t, attn.Transposed, attn.Sliced, attn.Stepped)
	}
}
