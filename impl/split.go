package impl

import "github.com/attnconform/attnconform/impl/internal/kernel"

// splitKeys is the length of the runs into which decoding cuts a long row. It is
// fixed, so that the result does not depend on the number of cores.
const splitKeys = 512

// forwardSplit serves groups of one panel, which have too few rows to share out.
// Partial results are stored by group, row and split.
func (c *call[F]) forwardSplit() {
	c.chooseBlocks(1)
	c.splits = ceilDiv(c.longest, splitKeys)
	c.partials.take(c.groups * c.groupRows * c.splits * c.Dv)
	c.partialNorms.take(c.groups * c.groupRows * c.splits)
	c.run(splitJob[F]{c}, c.groups*c.splits)
	c.run(mergeJob[F]{c}, c.groups)
}

// splitJob has a task for each run of keys of each group.
type splitJob[F Float] struct{ *call[F] }

func (j splitJob[F]) Do(seat, task int) {
	group, split := task/j.splits, task%j.splits
	p := &j.workers[seat].attend(group, 0, span{split * splitKeys, (split + 1) * splitKeys})[0]
	total := p.total.take(p.rows * j.Dv)
	if !p.begun {
		clear(total)
	}
	for r := range p.rows {
		index := (group*j.groupRows+r)*j.splits + split
		j.partialNorms.memory[index] = Norm[F]{p.peak[r], p.sum[r]}
		copy(j.partials.memory[index*j.Dv:], total[r*j.Dv:][:j.Dv])
	}
}

// mergeJob has a task for each group, which joins its partial results.
type mergeJob[F Float] struct{ *call[F] }

func (j mergeJob[F]) Do(seat, group int) {
	w := j.workers[seat]
	panels, _ := w.placeBlock(group, 0, span{})
	p := &panels[0]
	factors, total := w.staged.take(j.splits), p.total.take(p.rows*j.Dv)
	for r := range p.rows {
		first := (group*j.groupRows + r) * j.splits
		norm := mergeNorms(factors, j.partialNorms.memory[first:][:j.splits])
		j.kernels.MatMul(kernel.Product[F]{
			C: total[r*j.Dv:], A: factors, B: j.partials.memory[first*j.Dv:],
			M: 1, N: j.Dv, K: j.splits, ACol: 1, BRow: j.Dv,
		})
		p.peak[r], p.sum[r] = norm.Max, norm.Sum
	}
	w.finish(p)
}

// mergeNorms returns the sum of the parts, and stores what each must be scaled by.
func mergeNorms[F Float](factors []F, parts []Norm[F]) Norm[F] {
	whole := Norm[F]{Max: parts[0].Max}
	for _, part := range parts {
		whole.Max = max(whole.Max, part.Max)
	}
	for i, part := range parts {
		factors[i] = exp(part.Max - whole.Max)
		whole.Sum += factors[i] * part.Sum
	}
	return whole
}
