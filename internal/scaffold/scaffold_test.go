package scaffold_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/internal/scaffold"
)

// The examples package runs what is written.

func TestWriteNamesItsFilesAndTheNextStep(t *testing.T) {
	t.Chdir(t.TempDir())
	files, next, err := scaffold.Write("c", "")
	if err != nil {
		t.Fatal(err)
	}
	want := "cc -O2 engine.c -lm -o engine && conform run -- ./engine"
	if diff := cmp.Diff([]string{"conform.h", "engine.c"}, files) + cmp.Diff(want, next); diff != "" {
		t.Error(diff)
	}
}

func TestWriteLeavesAnOccupiedFolderAsItWas(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "engine.c")
	if err := os.WriteFile(mine, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := scaffold.Write("c", dir); err == nil || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(mine); string(text) != "mine" || len(entries) != 1 {
		t.Errorf("the folder holds %v, and engine.c holds %q", entries, text)
	}
}

func TestGoStarterJoinsTheExistingPackageAndModule(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"go.mod": "module kernel\n", "kernel.go": "package kernel\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, next, err := scaffold.Write("go", dir)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(files[0]); !strings.HasPrefix(string(text), "package kernel\n") || strings.Contains(next, "go mod init") {
		t.Errorf("wrote %.30q, and then said %q", text, next)
	}
}

func TestWriteListsTheLanguages(t *testing.T) {
	if _, _, err := scaffold.Write("cobol", t.TempDir()); err == nil || !strings.Contains(err.Error(), "c, go, node, python") {
		t.Errorf("got %v", err)
	}
}
