package corpus

import (
	"errors"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Encode returns the bytes of a case file. Equal cases give equal bytes.
// Name, Path and Notices are not stored.
func Encode(c *Case) ([]byte, error) {
	if c == nil || c.Problem == nil || slices.Contains(c.Before, nil) {
		return nil, errors.New("the case has no problem")
	}
	if err := c.Problem.Validate(); err != nil && !c.MustReject {
		return nil, err
	}
	file := newContainer()
	file.setText(formatKey, formatVersion)
	file.setText(noteKey, c.Note)
	file.setText(sourceKey, c.Source)
	errs := []error{file.setProblem(lastCall, c.Problem, c.MustReject)}
	for index, p := range c.Before {
		errs = append(errs, file.setProblem(index, p, p.Validate() != nil))
	}
	for name, t := range c.Got {
		errs = append(errs, file.setTensor(name, t))
	}
	for name, t := range c.Expected {
		errs = append(errs, file.setTensor(expectedName(name), t))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return file.bytes()
}

// WithExpected returns the file at path with the oracle's outputs in place of any
// that it holds. All else stays as it was saved. The outputs follow the file's
// layout, and the flags join its metadata, so that the result stands alone.
func (flags Flags) WithExpected(path string, oracle func(*Case) (attn.Outputs, error)) (_ []byte, err error) {
	defer wrapPath(&err, path)
	file, err := openContainer(path)
	if err != nil {
		return nil, err
	}
	c, saved, err := decode(file, flags)
	if err != nil {
		return nil, err
	}
	outputs, err := oracle(c)
	if err != nil {
		return nil, err
	}
	for stored := range file.tensors {
		if name, _ := parseTensorName(stored); name.role == expected && outputs[name.name] != nil {
			delete(file.tensors, stored)
		}
	}
	for name, t := range outputs {
		if err := file.setTensor(expectedName(name), saved.asSaved(name, t)); err != nil {
			return nil, err
		}
	}
	for key := range flags {
		o, _ := findOption(key)
		if tidy(file.metadata[o.names[0]]) == "" {
			file.setText(o.names[0], o.format(&saved.settings))
		}
	}
	return file.bytes()
}

func (f *container) setProblem(call int, p *attn.Problem, mustReject bool) error {
	s := settings{p.Options, mustReject}
	if call == lastCall && !p.IsLayer() {
		s.Layout = attn.BHLD // so that a stray --layout is a contradiction
	}
	for _, o := range options {
		f.setText(callPrefix(call)+o.names[0], o.format(&s))
	}
	for name, t := range p.Inputs() {
		if err := f.setTensor(callPrefix(call)+name, t); err != nil {
			return err
		}
	}
	return nil
}

func (f *container) setText(key, value string) {
	if value != "" {
		f.metadata[key] = value
	}
}

func (f *container) setTensor(name string, t *attn.Tensor) error {
	if t == nil {
		return nil
	}
	if _, err := parseTensorName(name); err != nil {
		return err
	}
	view, err := storeTensor(t)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	f.tensors[name] = view
	return nil
}
