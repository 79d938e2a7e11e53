package properties

import (
	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// The harness compares the inputs after every call. These calls add the cases that
// tempt an engine to work in place: each option alone, in its full shape.
var inputsUnchanged = property{
	name:      "inputs-unchanged",
	statement: "A call leaves every input as it was.",
	core: func(*recipe.Space) recipes {
		return withEach(withEach(recipes{shape(1, 1, 4, 4, 4), shape(1, 1, 1, 4, 4)}, attn.Causal), options...)
	},
}
