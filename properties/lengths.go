package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var lengths = property{
	name:      "lengths",
	statement: "No query or key is lost or invented either side of any tile edge, in decode, or in rows of over 65,536 keys.",
	core: func(s *recipe.Space) recipes {
		edges := ladder(s, tileEdges(), 1, 2, 17, 129, 1025, 4097)
		upTo := func(limit int) []int {
			return slices.DeleteFunc(slices.Clone(edges), func(n int) bool { return n > limit })
		}
		// Negative scores let keys that pad a tile, and score 0, take the weight.
		marked := func(r recipe.Recipe) recipes {
			r.Sized, r.Values, r.Scores = true, recipe.Marked, recipe.Scores{Kind: recipe.Shifted, Level: -10}
			return recipes{r}
		}
		square := marked(shape(1, 1, 1, 1, 8))
		causalSquare := folded(square[0].With(attn.Causal))
		core := slices.Concat(
			each(square, setLength, slices.Concat(upTo(1025), ladder(s, edit.Range(1, 80)))...),
			each(causalSquare, setLength, slices.Concat(upTo(1025), ladder(s, []int{2048, 4097}))...),
			withEach(each(square, setLength, ladder(s, []int{300, 640})...), options...),
		)
		if !s.Supports(attn.CrossLength) {
			return append(core, each(square, setLength, ladder(s, []int{2047, 2049, 4096}, 2049)...)...)
		}
		tall := each(marked(shape(1, 1, 1, 5, 8)), func(r *recipe.Recipe, n int) { r.Lq = n }, append(ladder(s, []int{33000}), 66000)...)
		long := each(marked(shape(1, 1, 2, 1, 8)), setKeys, append(ladder(s, []int{8193, 16385, 32769, 65537}), 70001)...)
		spotlit := sized(shape(1, 1, 16, 1025, 64), shape(1, 1, 32, 2048, 64))
		return slices.Concat(core, tall, long,
			each(marked(shape(1, 2, 3, 1, 8)), setKeys, edges...),
			each(marked(shape(1, 2, 1, 1, 16).With(attn.GQA)), setKeys, edges...),
			each(marked(shape(1, 1, 3, 1, 8).With(attn.Causal)), setKeys, ladder(s, edges)...),
			each(marked(shape(1, 2, 1, 7, 8)), func(r *recipe.Recipe, n int) { r.Lq = n }, edges...),
			withEach(slices.Concat(marked(shape(2, 1, 1, 1100, 8)), marked(shape(1, 2, 3, 4100, 8)), marked(shape(1, 1, 1100, 9, 8))), options...),
			each(marked(shape(1, 1, 1, 66000, 4)), add, attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding, attn.Bias),
			each(tall[len(tall)-1:], add, attn.Causal, attn.Mask),
			each(folded(spotlit...), setScores, recipe.Scores{Kind: recipe.Spotlight}),
		)
	},
}

// tileEdges lists the lengths on and either side of each power of two and common tile size.
func tileEdges() (edges []int) {
	tiles := slices.Clone(recipe.Tiles)
	for tile := 2; tile <= 4096; tile *= 2 {
		tiles = append(tiles, tile)
	}
	for _, tile := range tiles {
		edges = append(edges, tile-1, tile, tile+1)
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}
