package corpus

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// Flags are options given beside a file, under their metadata keys, for files that
// were saved without them. One that contradicts the file is an error.
type Flags map[string]string

// Decode reads a case from the bytes of a file.
func Decode(data []byte) (*Case, error) {
	file, err := readContainer(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	c, _, err := decode(file, nil)
	return c, err
}

type decoder struct {
	Case
	calls map[int]*call
}

// decode also returns how the last call was saved.
func decode(file *container, flags Flags) (*Case, *call, error) {
	d := decoder{calls: map[int]*call{}}
	last := d.call(lastCall)
	if err := d.readMetadata(file.metadata); err != nil {
		return nil, nil, err
	}
	if err := last.setFlags(flags); err != nil {
		return nil, nil, err
	}
	if err := d.readTensors(file); err != nil {
		return nil, nil, err
	}
	last.ReturnLSE = last.ReturnLSE || d.Got[attn.LSE] != nil
	last.BiasGradient = last.BiasGradient || d.Got[attn.DBias] != nil
	if err := d.buildProblems(); err != nil {
		return nil, nil, err
	}
	d.MustReject = last.mustReject
	if !d.MustReject {
		d.restoreOutputs(d.Got)
		d.restoreOutputs(d.Expected)
	}
	return &d.Case, last, nil
}

func (d *decoder) call(index int) *call {
	if d.calls[index] == nil {
		d.calls[index] = &call{origins: map[string]string{}}
	}
	return d.calls[index]
}

func (d *decoder) readMetadata(metadata map[string]string) error {
	var ignored []string
	for _, stored := range slices.Sorted(maps.Keys(metadata)) {
		index, key := splitCall(stored)
		value := metadata[stored]
		switch o, isOption := findOption(key); {
		case isOption:
			if err := d.call(index).set(o, stored, value); err != nil {
				return err
			}
		case fold(stored) == noteKey:
			d.Note = value
		case fold(stored) == sourceKey:
			d.Source = value
		case fold(stored) == fold(formatKey): // checked with the header
		default:
			if err := checkHarmless(key, value); err != nil {
				return err
			}
			ignored = append(ignored, fmt.Sprintf("%q", stored))
		}
	}
	if len(ignored) > 0 {
		d.Notices = append(d.Notices, "ignored the metadata "+strings.Join(ignored, ", "))
	}
	return nil
}

// nearMiss matches folded keys that plainly describe the attention, in terms that
// differ between libraries: sliding_window, for one, may or may not count the row itself.
var nearMiss = regexp.MustCompile(`causal|casual|softcap|alibi|slidingwindow|window(size|left|right)|(left|right|local)window`)

// checkHarmless refuses to ignore a key that looks as if it changes the result.
func checkHarmless(key, value string) error {
	if slices.Contains([]string{"", "false"}, tidy(value)) {
		return nil
	}
	if nearMiss.MatchString(fold(key)) {
		return fmt.Errorf(`unknown metadata %q might change the result: restate it as causal, align, window ("left,right"), softcap or a bias tensor`, key)
	}
	if (spellings{"q_offset", "kv_len"}).match(key) {
		return fmt.Errorf("%q is in the metadata, and must be an integer tensor with one value for each batch entry", key)
	}
	return nil
}

func (c *call) setFlags(flags Flags) error {
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		o, ok := findOption(key)
		if !ok {
			return fmt.Errorf("%q is not an option of a case", key)
		}
		if err := c.set(o, "--"+strings.ReplaceAll(key, "_", "-"), flags[key]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) readTensors(file *container) error {
	seen := map[tensorName]string{}
	for _, stored := range slices.Sorted(maps.Keys(file.tensors)) {
		name, err := parseTensorName(stored)
		if err != nil {
			return err
		}
		if other, ok := seen[name]; ok {
			return fmt.Errorf("the tensors %q and %q both mean %s: remove one", other, stored, name.name)
		}
		seen[name] = stored
		t, err := loadTensor(file.tensors[stored])
		if err != nil {
			return fmt.Errorf("%s: %w", stored, err)
		}
		switch name.role {
		case input:
			d.call(name.call).tensors.SetInput(name.name, t)
		case got:
			d.Got = with(d.Got, name.name, t)
		case expected:
			d.Expected = with(d.Expected, name.name, t)
		}
	}
	return nil
}

func with(outputs attn.Outputs, name string, t *attn.Tensor) attn.Outputs {
	if outputs == nil {
		outputs = attn.Outputs{}
	}
	outputs[name] = t
	return outputs
}

func (d *decoder) buildProblems() error {
	for _, index := range slices.Sorted(maps.Keys(d.calls)) {
		p, err := d.calls[index].problem()
		switch {
		case index == lastCall && err != nil:
			return err
		case index == lastCall:
			d.Problem = p
		case err != nil:
			return fmt.Errorf("earlier call %d: %w", index, err)
		default:
			d.Before = append(d.Before, p)
		}
	}
	return nil
}

// restoreOutputs converts outputs to BHLD. One that does not fit the problem stays as
// it was saved: that may be the very fault, and [Case.Answer] reports it.
func (d *decoder) restoreOutputs(outputs attn.Outputs) {
	for _, spec := range d.Problem.Specs() {
		if outputs[spec.Name] == nil {
			continue
		}
		t, err := d.calls[lastCall].canonical(spec.Name, outputs[spec.Name])
		if err == nil {
			outputs[spec.Name] = padAxes(t, len(spec.Shape))
		}
	}
}
