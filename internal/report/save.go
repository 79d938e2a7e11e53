package report

import (
	"cmp"
	"errors"
	"fmt"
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
		c.Source = cmp.Or(c.Source, r.title())
		file, err := corpus.Save(dir, &c)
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
