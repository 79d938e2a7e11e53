package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/attnconform/attnconform/internal/testenv"
)

var (
	fencedBlock    = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	fileLabel      = regexp.MustCompile(`\bfile=(\S+)`)
	prompt         = regexp.MustCompile(`(?m)^\$ `)
	expectedStatus = regexp.MustCompile(`# exit (\d)\b`)
	pythonModule   = regexp.MustCompile(`\b(numpy|torch|jax|mlx|onnxruntime|safetensors)\b`)
	number         = regexp.MustCompile(`-?\d+(\.\d+)?(e[-+]\d+)?`)
)

// TestDocumentedCommands follows each page in a folder that holds only examples/.
// A fenced block labelled file=NAME is saved under that name. In a console block,
// each "$ " line must exit 0, or N if it has the comment "# exit N", and must print
// the lines shown below it, in order. Figures may differ, and "..." matches anything.
func TestDocumentedCommands(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	front, _ := filepath.Glob("../../*.md")
	for _, page := range append(pages, front...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		blocks := slices.DeleteFunc(fencedBlock.FindAllStringSubmatch(string(text), -1), func(block []string) bool {
			return block[1] != "console" && !fileLabel.MatchString(block[1])
		})
		if len(blocks) > 0 {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				followPage(t, blocks)
			})
		}
	}
}

func followPage(t *testing.T, blocks [][]string) {
	dir, path := t.TempDir(), os.Getenv("PATH")
	if source := strings.Join(slices.Concat(blocks...), "\n"); strings.Contains(source, ".py") || pythonModule.MatchString(source) {
		path = pathWith(testenv.Python(t, append(pythonModule.FindAllString(source, -1), "numpy")...))
	}
	if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	for _, block := range blocks {
		if label := fileLabel.FindStringSubmatch(block[1]); label != nil {
			if err := os.WriteFile(filepath.Join(dir, label[1]), []byte(block[2]), 0o666); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for _, step := range prompt.Split(strings.ReplaceAll(block[2], "\\\n", " "), -1)[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			followStep(t, dir, path, command, shown)
		}
	}
}

func followStep(t *testing.T, dir, path, command, shown string) {
	shell := exec.CommandContext(t.Context(), testenv.Tool(t, "bash"), "-c", command)
	shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+path, "GITHUB_ACTIONS=", "GITHUB_STEP_SUMMARY=")
	output, err := shell.CombinedOutput()
	want := 0
	if match := expectedStatus.FindStringSubmatch(command); match != nil {
		want, _ = strconv.Atoi(match[1])
	}
	if got := exitStatus(err); got != want {
		t.Fatalf("$ %s\ngot exit status %d, want %d:\n%s", command, got, want, output)
	}
	rest := outline(string(output))
	for line := range strings.Lines(shown) {
		for part := range strings.SplitSeq(line, "...") {
			var found bool
			if _, rest, found = strings.Cut(rest, outline(part)); !found {
				t.Fatalf("$ %s\ndoes not print %q:\n%s", command, line, output)
			}
		}
	}
}

// outline drops the figures and the spacing, which vary between machines.
func outline(text string) string {
	return strings.Join(strings.Fields(number.ReplaceAllString(text, "0")), "")
}
