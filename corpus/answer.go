package corpus

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Answer returns the stored outputs, ready to be judged, or says why they cannot be.
// An output that was widened for saving is narrowed again.
func (c *Case) Answer() (attn.Outputs, error) {
	if c.MustReject {
		return nil, errors.New("the case is invalid on purpose, so it has no right answer: use conform replay")
	}
	if err := c.Problem.Validate(); err != nil {
		return nil, err
	}
	answer := attn.Outputs{}
	for _, spec := range c.Problem.Specs() {
		t := castExactly(c.Got[spec.Name], spec.DType)
		switch {
		case t == nil:
			return nil, fmt.Errorf("there is no %q tensor to judge: save the engine's answer under that name", spec.Name)
		case !slices.Equal(t.Shape, spec.Shape):
			return nil, fmt.Errorf("%s has shape %v, and the inputs call for %v: save it in their layout", spec.Name, t.Shape, spec.Shape)
		case t.DType != spec.DType:
			return nil, fmt.Errorf("%s is %s, and the inputs call for %s", spec.Name, t.DType, spec.DType)
		}
		answer[spec.Name] = t
	}
	for _, name := range slices.Sorted(maps.Keys(c.Got)) {
		if answer[name] == nil {
			return nil, fmt.Errorf("%s cannot be judged: the inputs do not call for it (gradients need d_out)", name)
		}
	}
	return answer, nil
}

// Cast restates the problem in the type that it ran in, for inputs that were widened
// for saving. It fails if that would change a value.
func (c *Case) Cast(dtype attn.DType) error {
	if c.Problem == nil {
		return errors.New("the case has no problem")
	}
	p := *c.Problem
	for name, t := range p.Inputs() {
		if !t.DType.IsFloat() {
			continue
		}
		cast := castExactly(t, dtype)
		if cast.DType != dtype {
			return fmt.Errorf("%s is %s, and holds values that %s does not have", name, t.DType, dtype)
		}
		p.SetInput(name, cast)
	}
	c.Problem = &p
	return nil
}
