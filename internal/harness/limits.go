package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// learnLimits narrows the space to the head sizes and lengths that an engine does not
// decline, so that cases are fitted to it as they are to one that declares its limits.
func (p *prober) learnLimits(ctx context.Context) {
	declines := func(length, headSize int) bool {
		r := p.base
		r.Lq, r.Lk, r.D, r.Dv = length, length, headSize, headSize
		problem := p.build(r)
		return problem != nil && errors.Is(p.ask(ctx, problem).Err, attn.ErrDeclined)
	}
	if p.Level == attn.LayerLevel {
		return
	}
	if length := p.base.Lq; p.LengthMultiple == 0 && declines(length+1, p.base.D) {
		for p.space.LengthMultiple = length; length%2 == 0 && !declines(3*length/2, p.base.D); length /= 2 {
			p.space.LengthMultiple = length / 2
		}
		p.leaveUnchecked(fmt.Sprintf("lengths that are no multiple of %d: declined", p.space.LengthMultiple))
	}
	if len(p.HeadSizes) == 0 && declines(p.base.Lq, p.base.D-1) {
		p.space.HeadSizes = slices.DeleteFunc(slices.Clone(recipe.HeadSizes), func(size int) bool { return declines(p.base.Lq, size) })
		p.leaveUnchecked(fmt.Sprintf("head sizes other than %v: declined", p.space.HeadSizes))
	}
}
