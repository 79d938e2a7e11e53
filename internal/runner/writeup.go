package runner

import (
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/oracle"
)

// The oracle's whole answer is stored with cases up to this much work.
const largestExpected = 1 << 23

// writeUp has the oracle confirm a group's witness, and fills in its failure.
func (r *Runner) writeUp(g *group) error {
	source := g.source()
	if g.got != nil && g.verdict.Element != nil {
		verdict, err := judge.Answer(g.problem, g.got, r.Rules(source.DType))
		if err != nil {
			return err
		}
		if verdict.Failed() {
			g.verdict = verdict
		} else { // the screen misled the shrinker; the trial itself was confirmed
			g.witness, g.shrunk, g.Weights = newGroup(source).witness, false, nil
		}
	}
	g.Property, g.DType, g.Flaky = r.mostTelling(g), source.DType, g.flaky
	g.Kind, g.Message, g.Element, g.Summary = g.verdict.Kind, g.verdict.Message, g.verdict.Element, Summary(g.problem)
	g.Test = g.verdict.Test
	if source.Note != "" {
		g.Message += fmt.Sprintf("\nfrom the stored case %s: %s", source.Name, source.Note)
	}
	for _, res := range g.members {
		g.Cases = append(g.Cases, res.ID())
	}
	g.Case = &corpus.Case{Before: g.before, Problem: g.problem, MustReject: source.MustReject, Got: g.got}
	if source.MustReject {
		g.Case.Got = nil
		return nil
	}
	g.Needs = g.needs(r.Spaces[source.DType])
	if judge.OracleWork(g.problem) <= largestExpected && (!g.problem.Drops() || g.verdict.Keep != nil) {
		var err error
		if g.Case.Expected, err = oracle.Attend(g.problem, oracle.Options{Keep: g.verdict.Keep}); err != nil {
			return err
		}
	}
	return nil
}

// mostTelling is the property that a group hits hardest, in number and in share. The
// smallest case often comes from another, which met the fault in passing.
func (r *Runner) mostTelling(g *group) string {
	failed := map[string]int{}
	for _, res := range g.members {
		if res.DType == g.source().DType && !res.Stored {
			failed[res.Property]++
		}
	}
	name, best := g.source().Property, 0.0
	for _, tally := range r.Report.Tallies {
		ran := tally.Outcomes[report.Pass] + tally.Outcomes[report.Fail]
		if score := float64(failed[tally.Property]*failed[tally.Property]) / float64(ran); tally.DType == g.source().DType && score > best {
			name, best = tally.Property, score
		}
	}
	return name
}

// needs lists what shrinking could not take away.
func (g *group) needs(space *recipe.Space) (needs []string) {
	if len(g.before) > 0 {
		return []string{fmt.Sprintf("%d earlier call(s)", len(g.before))}
	}
	if !g.shrunk || g.flaky {
		return nil
	}
	c, d := g.conditions(), g.problem.Dims()
	spelled := map[attn.Feature]string{attn.GQA: "grouped heads", attn.CrossLength: "Lq ≠ Lk", attn.ValueSize: "Dv ≠ D"}
	for _, f := range features(c) {
		if spelled[f] == "" {
			spelled[f] = string(f)
		}
		needs = append(needs, spelled[f])
	}
	least, _ := space.Fit(recipe.Recipe{Dims: attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 4, Lk: 4, D: 4, Dv: 4}, Sized: true, Weights: recipe.Dense})
	if c[string(attn.GQA)] > 0 {
		least.Hq = 2
	}
	size := func(name string, n, least int) {
		if n > least {
			needs = append(needs, fmt.Sprintf("%s = %d", name, n))
		}
	}
	size("B", d.B, least.B)
	size("H", d.Hq, least.Hq)
	if g.needsOneRow {
		least.Lq = 0
	}
	size("Lq", d.Lq, least.Lq)
	size("Lk", d.Lk, least.Lk)
	size("D", d.D, least.D)
	if d.Dv != d.D {
		size("Dv", d.Dv, least.Dv)
	}
	return needs
}
