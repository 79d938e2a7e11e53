package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/attnconform/attnconform/corpus"
)

// SaveFailures writes the small case of each failure into dir, which it makes only
// if there is one. It sets File, and Replay unless replay is nil. It replaces no file.
func (r *Report) SaveFailures(dir string, replay func(file string) string) error {
	var errs []error
	for i := range r.Failures {
		f := &r.Failures[i]
		if f.Case == nil {
			continue
		}
		c := *f.Case
		c.Name = strings.Join([]string{f.Property, string(f.DType), cmp.Or(f.Cause, f.Kind)}, "-")
		c.Note = cmp.Or(c.Note, f.Diagnosis, firstLine(f.Message))
		c.Source = cmp.Or(c.Source, r.Title())
		file, err := saveOnce(dir, &c)
		if err != nil {
			errs = append(errs, fmt.Errorf("saving the failure of %s: %w", f.Property, err))
			continue
		}
		f.File = file
		if replay != nil {
			f.Replay = replay(file)
		}
	}
	return errors.Join(errs...)
}

// saveOnce keeps a replay of the folder's own cases from adding copies of them.
func saveOnce(dir string, c *corpus.Case) (string, error) {
	data, err := corpus.Encode(c)
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir) // the folder may not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Size() != int64(len(data)) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return path, nil
		}
	}
	return corpus.Save(dir, c)
}
