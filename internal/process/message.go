package process

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/attnconform/attnconform/attn"
)

const (
	protocolVersion = 1
	marker          = "@@conform"
	maxReason       = 4000 // bytes of an engine's own explanation that are kept
)

// Greeting is an engine's first message.
type Greeting struct {
	Protocol int `json:"protocol"`
	attn.Capabilities
	Notes  []string        `json:"notes"`
	Detail json.RawMessage `json:"detail"`
	Error  string          `json:"error"` // why it cannot start
}

// Reply answers one request. With none of the reasons set, the outputs are written.
type Reply struct {
	ID int `json:"id"`
	// Outputs optionally says what was written, so that a wrong shape of the right size shows.
	Outputs map[string]struct {
		DType attn.DType `json:"dtype"`
		Shape []int      `json:"shape"`
	} `json:"outputs"`

	Error     *string `json:"error"`
	Defect    *string `json:"defect"` // an error that cannot be a refusal
	Declined  *string `json:"declined"`
	BadOutput *string `json:"bad_output"`
	Modified  *string `json:"modified"` // the name of an input
}

// ParseGreeting reads and validates the greeting on one line of an engine's output.
func ParseGreeting(line []byte) (Greeting, error) {
	var g Greeting
	if err := decode(line, &g); err != nil {
		return Greeting{}, fmt.Errorf("cannot read its greeting: %w", err)
	}
	if g.Error != "" {
		return Greeting{}, errors.New(clip(g.Error, maxReason))
	}
	if g.Protocol != protocolVersion {
		return Greeting{}, fmt.Errorf("its greeting has protocol %d, and this program speaks %d", g.Protocol, protocolVersion)
	}
	if err := g.Validate(); err != nil {
		return Greeting{}, fmt.Errorf("in what it declares, %w", err)
	}
	return g, nil
}

// ParseReply reads the reply on one line of an engine's output. Its errors wrap
// [attn.ErrBadOutput].
func ParseReply(line []byte) (Reply, error) {
	var r Reply
	if err := decode(line, &r); err != nil {
		return Reply{}, fmt.Errorf("%w: cannot read the reply: %w", attn.ErrBadOutput, err)
	}
	return r, nil
}

// decode reads the object after the marker. Stray prints may stand either side of it.
func decode(line []byte, message any) error {
	_, text, found := bytes.Cut(line, []byte(marker))
	if !found {
		return fmt.Errorf("the line has no %s", marker)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(message); err != nil {
		return fmt.Errorf("%s in %q", clip(err.Error(), tailWidth), clip(string(bytes.TrimSpace(text)), 80))
	}
	return nil
}

// refusal is the error that the reply stands for, if any.
func (r Reply) refusal() error {
	switch {
	case r.Modified != nil:
		return fmt.Errorf("%w %s", attn.ErrModifiedInput, clip(*r.Modified, maxReason))
	case r.BadOutput != nil:
		return fmt.Errorf("%w: %s", attn.ErrBadOutput, clip(*r.BadOutput, maxReason))
	case r.Defect != nil:
		return &explainedError{clip(*r.Defect, maxReason), attn.ErrDefect}
	case r.Error != nil:
		return errors.New(clip(cmp.Or(*r.Error, "an error with no message"), maxReason))
	case r.Declined != nil:
		return fmt.Errorf("%w: %s", attn.ErrDeclined, clip(*r.Declined, maxReason))
	}
	return nil
}
