package examples_test

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attnconform/attnconform/internal/scaffold"
	"github.com/attnconform/attnconform/internal/testenv"
)

// The ggml example is run by internal/scoreboard, and the gomlx one in its own module.

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "examples-")
	if err != nil {
		log.Fatal(err)
	}
	output, err := exec.Command("go", "build", "-o", dir, "../cmd/conform").CombinedOutput()
	if err = errors.Join(err, os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))); err == nil {
		m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
}

func run(t *testing.T, dir string, wantStatus int, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%q: %v, want status %d\n%s", command, err, wantStatus, output)
	}
	return string(output)
}

func TestStartersConformAsWritten(t *testing.T) {
	for _, language := range scaffold.Languages() {
		t.Run(language, func(t *testing.T) {
			t.Chdir(t.TempDir())
			_, next, err := scaffold.Write(language, ".")
			if err != nil {
				t.Fatal(err)
			}
			flags := "--effort quick"
			switch language {
			case "python":
				flags += " --python '" + testenv.Python(t, "numpy") + "'"
			case "node":
				testenv.Tool(t, "node")
			case "c":
				testenv.Tool(t, "cc")
			case "go":
				if os.Getenv("CI") != "true" {
					t.Skip("go mod tidy needs the network")
				}
				next = strings.Replace(next, "go test", "go vet", 1) // the same test runs in ./go
			}
			run(t, ".", 0, testenv.Tool(t, "sh"), "-c", strings.Replace(next, "conform run", "conform run "+flags, 1))
		})
	}
}

func TestTextbookProgramsConform(t *testing.T) {
	for target, module := range map[string]string{
		"single_head.py:attention": "numpy", "packed_heads.py:attention": "numpy", "module_layer.py:fixed": "torch",
	} {
		t.Run(target, func(t *testing.T) {
			run(t, "textbook", 0, "conform", "run", target, "--python", testenv.Python(t, module), "--effort", "quick", "--out", t.TempDir())
		})
	}
}

func TestUsualLayerReadsTheFuture(t *testing.T) {
	python, out := testenv.Python(t, "torch"), t.TempDir()
	run(t, "textbook", 1, "conform", "run", "module_layer.py:usual", "--python", python, "--effort", "quick", "--out", out)
	scripts, _ := filepath.Glob(filepath.Join(out, "*.py"))
	if len(scripts) == 0 {
		t.Fatal("no reproducer was written")
	}
	if output := run(t, out, 1, python, scripts[0]); !strings.Contains(output, "it should be") {
		t.Errorf("the reproducer says:\n%s", output)
	}
	run(t, "textbook", 0, "conform", "replay", "module_layer.py:fixed", "--python", python, "--corpus", out, "--out", t.TempDir())
}

func TestPytestGate(t *testing.T) {
	output := run(t, "ci", 0, testenv.Python(t, "pytest", "numpy", "ml_dtypes"), "-B", "-m", "pytest", "-p", "no:cacheprovider")
	if !strings.Contains(output, "2 passed") {
		t.Error(output)
	}
}
