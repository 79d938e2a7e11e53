package properties

import (
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// catalogue lists every property, in the order they run. Each has a file of its own.
var catalogue = []*property{
	&agreement, &rowSums, &causal, &padding, &heads, &scale, &extremes, &emptyRows,
	&lengths, &longRows, &modelShapes, &visibility, &window, &bias, &softcap, &runningMax, &precision,
	&groupedHeads, &batch, &permutation, &linearity, &broadcast, &strides,
	&state, &visibleNaN, &inputsUnchanged, &determinism, &hiddenNaN, &badShapes,
	&projections, &dropout, &gradients, &logSumExp, &sinks, &decoding, &cacheLength, &paging,
}

// property is a statement, and the problems that would show it false. Every call
// that it makes is judged against the oracle.
type property struct {
	name, statement string

	level attn.Level     // the only level at which it applies, if there is one
	needs []attn.Feature // without which it is not checked
	// unless gives any other reason why it cannot be checked, or "".
	unless func(*recipe.Space) string

	// core lists the recipes that every seed runs.
	core func(*recipe.Space) []recipe.Recipe
	// draws is how many random recipes a default run adds.
	draws int
	// vary bends a random recipe toward the property. Without it, random recipes
	// are the core's with new data.
	vary func(*rapid.T, *recipe.Recipe)
	// relate lists the calls to make, given a recipe's problem. Without it, that is the one call.
	relate func(*recipe.Maker, *attn.Problem) []*attn.Problem

	mustReject bool
}

const (
	corpusName      = "corpus"
	corpusStatement = "Each stored case, from a fault that was once real or planted, is answered rightly."
)

// Info describes a property.
type Info struct{ Name, Statement string }

// List describes the properties in the order they run, the built-in corpus first.
func List() []Info {
	infos := []Info{{corpusName, corpusStatement}}
	for _, p := range catalogue {
		infos = append(infos, Info{p.name, p.statement})
	}
	return infos
}
