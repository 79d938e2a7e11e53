package recipe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// Space is the problems that an engine can take in one dtype. Its Features and
// Exclusive are those that remain once probing has settled them.
type Space struct {
	attn.Capabilities
	DType attn.DType
	// LeaksEmptyRows is set when the engine has no valid empty-row policy.
	LeaksEmptyRows bool
	// AlwaysCausal is set when the engine declines attention that is not causal.
	AlwaysCausal bool
}

// Supports reports whether the features can be used together.
func (s *Space) Supports(features ...attn.Feature) bool { return s.obstacle(features) == nil }

// obstacle finds a feature, or a set of them, that the engine cannot take.
func (s *Space) obstacle(features []attn.Feature) []attn.Feature {
	for _, f := range features {
		if !slices.Contains(s.Features, f) {
			return []attn.Feature{f}
		}
	}
	for _, set := range s.Exclusive {
		if len(set) > 0 && !slices.ContainsFunc(set, func(f attn.Feature) bool { return !slices.Contains(features, f) }) {
			return set
		}
	}
	return nil
}

// Join names a set of features, as in "causal with mask".
func Join(features []attn.Feature) string {
	names := make([]string, len(features))
	for i, f := range features {
		names[i] = string(f)
	}
	return strings.Join(names, " with ")
}

// Allows says why the engine cannot take a valid problem, if it cannot.
func (s *Space) Allows(p *attn.Problem) error {
	if p.IsLayer() != (s.Level == attn.LayerLevel) {
		return fmt.Errorf("the engine is at the %s level, and this case is not", s.Level)
	}
	if set := s.obstacle(p.Features()); set != nil {
		return fmt.Errorf("the engine does not take %s", Join(set))
	}
	if p.NeedsAlign() && p.Align != s.Align && !s.Supports(attn.EitherAlign) {
		return fmt.Errorf("the engine is not aligned %s", p.Align)
	}
	if d := p.Dims(); s.fitDims(d, 1) != d {
		return fmt.Errorf("the sizes %+v are outside the engine's declared limits", d)
	}
	return nil
}

// Fit returns the nearest recipe that the engine can take. It gives up any feature
// but those needed, so that a limited engine still meets every probe.
func (s *Space) Fit(r Recipe, needed ...attn.Feature) (Recipe, bool) {
	if s.FewShapes && !r.Sized {
		r.Dims = commonShape(r.Dims)
	}
	if s.AlwaysCausal {
		r.Causal, needed = true, append(slices.Clip(needed), attn.Causal)
	}
	if !r.Causal && r.Window == nil {
		r.Offsets = r.Offsets && slices.Contains(needed, attn.QOffset)
	}
	for set := s.obstacle(r.Features()); set != nil; set = s.obstacle(r.Features()) {
		spare := slices.DeleteFunc(slices.Clone(set), func(f attn.Feature) bool { return slices.Contains(needed, f) })
		if len(spare) == 0 {
			return r, false
		}
		r = r.Without(spare[(r.Variant+r.Lk)%len(spare)])
	}
	widening := 1
	if s.Level == attn.LayerLevel && r.Weights == "" {
		widening = liftWidth
		r.narrowForLayer()
	} else if s.Level != attn.LayerLevel {
		r.Weights = ""
	}
	if r.Page > 0 {
		page, square := r.Page*max(1, s.LengthMultiple), r.Lq == r.Lk
		if r.Lk = (r.Lk + page - 1) / page * page; square {
			r.Lq = r.Lk
		}
	}
	r.Dims = s.fitDims(r.Dims, widening)
	if !s.Supports(attn.EitherAlign) || r.Align == "" {
		r.Align = s.Align
	}
	if !r.Causal && r.Window == nil {
		r.Align = ""
	}
	lost := slices.ContainsFunc(needed, func(f attn.Feature) bool { return !r.Uses(f) })
	return r, !lost && r.D > 0 && (r.Page == 0 || r.Lk%r.Page == 0)
}

// fitDims moves sizes within the declared limits. Head sizes will be multiplied by widening.
func (s *Space) fitDims(d attn.Dims, widening int) attn.Dims {
	capped := func(n, limit int) int {
		if limit > 0 {
			return min(n, limit)
		}
		return n
	}
	length := func(n int) int {
		step := max(1, s.LengthMultiple)
		return capped((n+step-1)/step, s.MaxLength/step) * step
	}
	group := capped(d.Hq/d.Hkv, s.MaxHeads)
	d.B, d.Hkv = capped(d.B, s.MaxBatch), capped(d.Hkv, s.MaxHeads/group)
	d.Hq, d.Lq, d.Lk = d.Hkv*group, length(d.Lq), length(d.Lk)
	d.D, d.Dv = s.headSize(d.D, widening), s.headSize(d.Dv, widening)
	return d
}

// headSize is the allowed size nearest above n, else the largest, else 0.
func (s *Space) headSize(n, widening int) int {
	if s.MaxHeadSize > 0 {
		n = min(n, s.MaxHeadSize/widening)
	}
	if len(s.HeadSizes) == 0 {
		return n
	}
	best := 0
	for _, size := range slices.Sorted(slices.Values(s.HeadSizes)) {
		if size%widening == 0 && best < n && (s.MaxHeadSize == 0 || size <= s.MaxHeadSize) {
			best = size / widening
		}
	}
	return best
}

// commonShape is one of a few shapes with the same features as d.
func commonShape(d attn.Dims) attn.Dims {
	const short, long = 9, 67
	common := attn.Dims{B: 2, Hq: 2, Hkv: 2, Lq: short, Lk: short, D: 16, Dv: 16}
	switch {
	case d.Lq == d.Lk && d.Lq > 32:
		common.Lq, common.Lk = long, long
	case d.Lq == 1 && d.Lk > 1:
		common.Lq, common.Lk = 1, long
	case d.Lq < d.Lk:
		common.Lk = long
	case d.Lq > d.Lk:
		common.Lq = long
	}
	if d.Hq != d.Hkv {
		common.Hq = 4
	}
	if d.D != d.Dv {
		common.Dv = 8
	}
	return common
}
