package properties

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/runner"
)

// checkCases reports a case that is missing or has no answer.
func checkCases(cases []*corpus.Case) error {
	for i, c := range cases {
		if c == nil {
			return fmt.Errorf("case %d is nil", i)
		}
		for _, p := range append(slices.Clone(c.Before), c.Problem) {
			if err := p.Validate(); err != nil && (!c.MustReject || !p.DType().IsFloat()) {
				return fmt.Errorf("%s: %w", cmp.Or(c.Path, c.Name, fmt.Sprint("case ", i)), err)
			}
		}
	}
	return nil
}

// storedTrials gives each case a trial, under a name of its own.
func storedTrials(cases []*corpus.Case) []runner.Trial {
	trials, uses := make([]runner.Trial, len(cases)), map[string]int{}
	for i, c := range cases {
		trials[i] = runner.Trial{
			Property: corpusName, DType: c.Problem.DType(), Name: c.Name, Note: c.Note,
			Stored: true, Required: !c.Builtin, Mistake: c.Got, MustReject: c.MustReject,
		}
		if uses[trials[i].ID()]++; uses[trials[i].ID()] > 1 {
			trials[i].Name = fmt.Sprintf("%s~%d", c.Name, uses[trials[i].ID()])
		}
	}
	return trials
}

func replayTrials(h *harness.Harness, cases []*corpus.Case) []runner.Trial {
	trials := storedTrials(cases)
	for i, c := range cases {
		trials[i].Calls = func() ([]*attn.Problem, error) { return storedCalls(h.Spaces[c.Problem.DType()], c) }
	}
	return trials
}

func storedCalls(s *recipe.Space, c *corpus.Case) ([]*attn.Problem, error) {
	calls := append(slices.Clone(c.Before), c.Problem)
	switch {
	case s == nil:
		return nil, fmt.Errorf("the case is %s, which is not being tested; --dtype %[1]s would run it", c.Problem.DType())
	case c.MustReject && (!s.RejectsBadShapes || c.Problem.IsLayer() != (s.Level == attn.LayerLevel)):
		return nil, errors.New("the engine does not declare rejects_bad_shapes at this case's level")
	case c.MustReject:
		return calls, nil
	}
	for i, p := range calls {
		var err error
		if calls[i], err = restate(s, p); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// restate returns a problem with the same answer that the engine can take, if the
// only obstacle is its alignment.
func restate(s *recipe.Space, p *attn.Problem) (*attn.Problem, error) {
	if !p.NeedsAlign() && p.Align == "" && (p.Causal || p.Window != nil) {
		p = edit.With(p, func(p *attn.Problem) { p.Align = s.Align })
	}
	refusal, d := s.Allows(p), p.Dims()
	if refusal == nil || !p.NeedsAlign() {
		return p, refusal
	}
	const mostScores = 1 << 24
	if d.Lq < d.Lk && p.KVLen == nil && d.B*d.Hq*d.Lk*d.Lk <= mostScores {
		if square := edit.Squared(p); s.Allows(square) == nil {
			return square, nil
		}
	}
	if d.B*d.Hq*d.Lq*d.Lk <= 16*mostScores {
		if masked := edit.AsMask(p); s.Allows(masked) == nil {
			return masked, nil
		}
	}
	return nil, refusal
}
