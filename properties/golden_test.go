package properties

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/runner"
)

var update = flag.Bool("update", false, "rewrite testdata/cases.txt")

// Known-failures lists name cases by their recipes. This pins rapid's draws, the names and
// the bytes built from them, on every platform, with a line for each case.
func TestCasesKeepTheirNamesAndBytes(t *testing.T) {
	space := &recipe.Space{DType: attn.F32, Capabilities: attn.Capabilities{
		Level: attn.AttentionLevel, Features: attn.AllFeatures(), Align: attn.TopLeft, EmptyRows: attn.EmptyZero,
	}}
	var got strings.Builder
	for _, p := range catalogue {
		for _, trial := range p.trials(space, append(p.core(space)[:1], p.draw(space, 0, min(p.draws, 4))...)) {
			digest := sha256.New()
			calls, _ := trial.Calls()
			for _, call := range calls {
				for _, tensor := range call.Inputs() {
					digest.Write(tensor.Data)
				}
			}
			fmt.Fprintf(&got, "%s %.4x %s\n", trial.ID(), digest.Sum(nil), runner.Summary(calls[0]))
		}
	}
	const path = "testdata/cases.txt"
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("%v (-want +got; -update accepts it):\n%s", err, diff)
	}
}
