package recipe

import "github.com/attnconform/attnconform/attn"

// EmptyRowRecipes lists each way in which a row of a square shape can come to see no key.
func EmptyRowRecipes(shape Recipe) []Recipe {
	vary := func(change func(*Recipe)) Recipe {
		r := shape
		r.WantsEmptyRows = true
		change(&r)
		return r
	}
	return []Recipe{
		vary(func(r *Recipe) { r.Mask = Pattern{Kind: Blank} }),
		vary(func(r *Recipe) { r.Padding = Pattern{Kind: Blank} }),
		vary(func(r *Recipe) { r.Causal, r.Padding = true, Pattern{Kind: Leading} }),
		vary(func(r *Recipe) { r.Bias.Kind = Blank }),
		vary(func(r *Recipe) { r.Causal, r.Lq, r.Align = true, 2*r.Lq+1, attn.BottomRight }),
		vary(func(r *Recipe) { r.Window, r.Lq = &attn.Window{1, 1}, 2*r.Lq+3 }),
		vary(func(r *Recipe) { r.Causal, r.Mask = true, Pattern{Kind: Leading, Broadcast: 6} }),
		vary(func(r *Recipe) { r.Window, r.Padding = &attn.Window{0, 0}, Pattern{Kind: Trailing} }),
		vary(func(r *Recipe) { r.Mask = Pattern{Kind: Blank, Broadcast: 8} }),
		vary(func(r *Recipe) { r.Mask = Pattern{Kind: Blank, Broadcast: 6} }),
		vary(func(r *Recipe) { r.Bias.Pattern = Pattern{Kind: Blank, Broadcast: 10} }),
		vary(func(r *Recipe) { r.Mask, r.Padding = Pattern{Kind: Lone}, Pattern{Kind: Scattered} }),
		vary(func(r *Recipe) { r.Lengths = true }),
	}
}
