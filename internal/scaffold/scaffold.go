// Package scaffold writes a working engine for a user to start from.
package scaffold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/examples"
)

// starter is a folder of [examples.Starters].
type starter struct {
	folder string
	run    func(dir string) []string // the commands that check it, from within dir
}

var starters = map[string]starter{
	"python": {"numpy", always("conform run attention.py:attention")},
	"node":   {"node", always("conform run -- node engine.mjs")},
	"c":      {"c", always("cc -O2 engine.c -lm -o engine", "conform run -- ./engine")},
	"go":     {"go", goCommands},
}

func always(commands ...string) func(string) []string {
	return func(string) []string { return commands }
}

// Languages lists what [Write] takes.
func Languages() []string { return slices.Sorted(maps.Keys(starters)) }

// Write puts a starter in dir, and returns its files and how to check
// it. If any of the files exists, it writes none.
func Write(language, dir string) (files []string, next string, err error) {
	s, known := starters[strings.ToLower(language)]
	if !known {
		return nil, "", fmt.Errorf("there is no starter for %q; choose one of %s", language, strings.Join(Languages(), ", "))
	}
	dir = cmp.Or(dir, ".")
	entries, err := examples.Starters.ReadDir(s.folder)
	if err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, "", err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if err := create(path, s.folder+"/"+entry.Name()); err != nil {
			for _, written := range files {
				err = errors.Join(err, os.Remove(written))
			}
			return nil, "", err
		}
		files = append(files, path)
	}
	next = strings.Join(s.run(dir), " && ")
	if filepath.Clean(dir) != "." {
		next = fmt.Sprintf("in %s, run %s", dir, next)
	}
	return files, next, nil
}

func create(path, starterFile string) error {
	source, err := examples.Starters.ReadFile(starterFile)
	if err != nil {
		return err
	}
	// A Go test must join the package that is already there.
	if existing, err := build.ImportDir(filepath.Dir(path), 0); err == nil {
		source = bytes.Replace(source, []byte("package attention_test"), []byte("package "+existing.Name), 1)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; move it, or choose another folder", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(source)
	return errors.Join(err, file.Close())
}
