package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// request is one line of the child's input.
type request struct {
	ID      int                   `json:"id"`
	Op      attn.Level            `json:"op"`
	Options any                   `json:"options"`
	Inputs  map[string]tensorFile `json:"inputs"`
	Outputs map[string]tensorFile `json:"outputs"`
}

// tensorFile is a file of raw little-endian elements in row-major order.
type tensorFile struct {
	DType attn.DType `json:"dtype"`
	Shape []int      `json:"shape"`
	Path  string     `json:"path"`
}

func newRequest(id int, dir string, p *attn.Problem) *request {
	r := &request{id, attn.AttentionLevel, p.Options, map[string]tensorFile{}, map[string]tensorFile{}}
	if p.IsLayer() {
		r.Op = attn.LayerLevel
	}
	for name, t := range p.Inputs() {
		r.Inputs[name] = tensorFile{t.DType, t.Shape, filepath.Join(dir, name)}
	}
	for _, spec := range p.Specs() {
		r.Outputs[spec.Name] = tensorFile{spec.DType, spec.Shape, filepath.Join(dir, spec.Name)}
	}
	return r
}

// stage writes the inputs, and removes old outputs so that none can pass for an answer.
func (r *request) stage(p *attn.Problem) error {
	for name, t := range p.Inputs() {
		if err := overwrite(r.Inputs[name].Path, t.Data); err != nil {
			return fmt.Errorf("cannot write the engine's input: %w", err)
		}
	}
	for _, file := range r.Outputs {
		if err := os.RemoveAll(file.Path); err != nil {
			return err
		}
	}
	return nil
}

// checkRoom reports why the outputs could not be written, if they could not.
func (r *request) checkRoom() error {
	for _, file := range r.Outputs {
		if err := errors.Join(os.RemoveAll(file.Path), overwrite(file.Path, attn.Zeros(file.DType, file.Shape...).Data)); err != nil {
			return fmt.Errorf("cannot write the engine's output: %w", err)
		}
	}
	return nil
}

// overwrite avoids emptying the file first, which makes ext4 flush it to disk on close.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

// collect reads the outputs that a reply announces.
func (r *request) collect(p *attn.Problem, reply Reply) (attn.Outputs, error) {
	if err := reply.refusal(); err != nil {
		return nil, err
	}
	for name, t := range p.Inputs() {
		if !holds(r.Inputs[name].Path, t.Data) {
			return nil, fmt.Errorf("%w %s", attn.ErrModifiedInput, name)
		}
	}
	outputs := attn.Outputs{}
	for _, spec := range p.Specs() {
		t, said := attn.Zeros(spec.DType, spec.Shape...), reply.Outputs[spec.Name]
		written := &attn.Tensor{DType: cmp.Or(said.DType, t.DType), Shape: said.Shape}
		if written.DType != t.DType || said.Shape != nil && !slices.Equal(said.Shape, t.Shape) {
			return nil, fmt.Errorf("%w: %s is %s, and must be %v", attn.ErrBadOutput, spec.Name, clip(written.String(), tailWidth), t)
		}
		if err := fill(t, r.Outputs[spec.Name].Path); err != nil {
			return nil, fmt.Errorf("%w: %s %w", attn.ErrBadOutput, spec.Name, err)
		}
		outputs[spec.Name] = t
	}
	return outputs, nil
}

// holds reports whether a file still holds data. An engine may remove a file it has read.
func holds(path string, data []byte) bool {
	file, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	buffer := make([]byte, min(len(data)+1, 64<<10))
	for {
		n, err := file.Read(buffer)
		var same bool
		if data, same = bytes.CutPrefix(data, buffer[:n]); !same || err != nil {
			return same && len(data) == 0
		}
	}
}

func fill(t *attn.Tensor, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.New("was not written")
	}
	if !info.Mode().IsRegular() || info.Size() != int64(len(t.Data)) {
		return fmt.Errorf("has %d bytes, and %v needs %d", info.Size(), t, len(t.Data))
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.ReadFull(file, t.Data)
	return err
}
