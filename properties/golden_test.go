package properties

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Known-failures lists name cases by their recipes. This pins rapid's draws, the
// names and the bytes built from them, on every platform. A change that is meant
// renames cases, and so belongs in the changelog.
func TestCasesKeepTheirNamesAndBytes(t *testing.T) {
	space := &recipe.Space{DType: attn.F32, Capabilities: attn.Capabilities{
		Level: attn.AttentionLevel, Features: attn.AllFeatures(), Align: attn.TopLeft, EmptyRows: attn.EmptyZero,
	}}
	digest := sha256.New()
	for _, p := range catalogue {
		for _, trial := range p.trials(space, p.draw(space, 0, min(p.draws, 4))) {
			calls, _ := trial.Calls()
			_, _ = fmt.Fprint(digest, trial.ID())
			for _, call := range calls {
				for _, tensor := range call.Inputs() {
					digest.Write(tensor.Data)
				}
			}
		}
	}
	if got, want := fmt.Sprintf("%.8x", digest.Sum(nil)), "a4c313429a4c307b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
