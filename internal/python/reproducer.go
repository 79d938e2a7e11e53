package python

import (
	"cmp"
	_ "embed" // for the template
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
)

//go:embed reproducer.py.tmpl
var reproducerSource string

var reproducerTemplate = template.Must(template.New("reproducer").Funcs(template.FuncMap{
	"indent": func(code string) string { return strings.ReplaceAll(code, "\n", "\n    ") },
	"dtype":  dtypeName,
	"tuple":  tupleLiteral,
}).Parse(reproducerSource))

// script fills the template. Every string in it is Python source that is safe as it stands.
type script struct {
	Comments, Imports       []string
	Arrays, Device          string
	Source, Strided         string
	Shipped, BF16, Packed   bool
	Before                  []step
	Last                    step
	Inputs                  []string
	Specs                   []attn.Spec
	Timeout                 float64
	Check, Recorded         string
	Output, Index           string
	Want, Budget, Condition string
}

// step is one call: the statements that make its inputs, and those that make the call.
type step struct{ Setup, Call string }

// Reproducer writes a script that shows a failure without this program, and exits
// non-zero while it does. It holds a shipped adapter's source, and loads a user's file.
func (e *Engine) Reproducer(f *report.Failure, layout attn.Layout) (string, error) {
	if f.Case == nil || f.Case.Problem == nil {
		return "", errors.New("the failure has no case to reproduce")
	}
	s := &script{
		Comments: commentLines(strings.TrimSpace(e.Capabilities().Name+" "+e.Capabilities().Version), f.Summary, f.Message, f.Diagnosis),
		Imports:  []string{"sys"},
		Arrays:   cmp.Or(e.detail.Arrays, "numpy"),
		Source:   e.detail.Loader,
		Shipped:  e.target.adapter != "",
		Timeout:  cmp.Or(e.config.Patience, time.Minute).Seconds(),
	}
	if s.Shipped {
		s.Source = inline(adapterDir+"/"+e.target.adapter+".py") + "\n" + s.Source
	} else {
		s.need("operator")
	}
	if e.detail.Device != "" {
		s.Device = strconv.Quote(e.detail.Device)
	}
	for _, p := range f.Case.Before {
		s.Before = append(s.Before, s.step(e.detail.signature, e.complete(p.InLayout(layout))))
		s.need("contextlib")
	}
	p := e.complete(f.Case.Problem.InLayout(layout))
	s.Last, s.Specs = s.step(e.detail.signature, p), p.Specs()
	s.Inputs = slices.Sorted(maps.Keys(maps.Collect(p.Inputs())))
	s.chooseCheck(f, p.Layout)

	var text strings.Builder
	err := reproducerTemplate.Execute(&text, s)
	return text.String(), err
}

func (s *script) need(modules ...string) {
	s.Imports = slices.Compact(slices.Sorted(slices.Values(append(s.Imports, modules...))))
}

func (s *script) chooseCheck(f *report.Failure, layout attn.Layout) {
	s.Check = f.Kind
	switch {
	case f.Kind == judge.Crashed:
		s.need("subprocess")
	case f.Kind == judge.TimedOut:
		s.need("faulthandler")
	case slices.Contains([]string{judge.Refused, judge.BadOutput, judge.ModifiedInput, judge.Unrepeatable}, f.Kind):
	case f.Kind == judge.Accepted || strings.HasPrefix(f.Message, judge.AnsweredEmptyRow):
		s.Check = "raises"
	case f.Element != nil:
		s.checkElement(f, layout)
	case f.Case.Got[attn.Out] != nil:
		s.Check, s.Recorded = "recorded", s.values(layout.Arrange(f.Case.Got[attn.Out]))
	}
}

func (s *script) checkElement(f *report.Failure, layout attn.Layout) {
	element, want := f.Element, float64(f.Element.Want)
	s.Check, s.Output = "element", element.Output
	s.Want, s.Budget = floatLiteral(want), floatLiteral(float64(element.Budget))
	index := strings.Fields(strings.Trim(fmt.Sprint(indexIn(layout, f.Case.Problem, element)), "[]"))
	s.Condition = "got == want or abs(got - want) <= budget"
	switch {
	case f.Kind == judge.LostNaN: // anywhere in the row will do
		index[len(index)-1], s.Condition = ":", "not np.isfinite(got)"
	case f.Kind == judge.Unnormalised && f.Case.Expected[attn.DV] != nil: // only the sum over keys is certain
		index[strings.IndexByte(string(cmp.Or(layout, attn.BHLD)), 'l')] = ":"
		got, want := sumOverKeys(f.Case.Got[attn.DV], element.Index), sumOverKeys(f.Case.Expected[attn.DV], element.Index)
		s.Want, s.Budget = floatLiteral(want), floatLiteral(math.Abs(got-want)/2)
	case math.IsNaN(want):
		s.Condition = "np.isnan(got)"
	}
	s.Index = "[" + strings.Join(index, ", ") + "]"
	if slices.Contains(index, ":") {
		s.Index += ".sum()"
	}
}

func sumOverKeys(t *attn.Tensor, index []int) float64 {
	return floats.Sum(t.Take(0, index[:1]).Take(1, index[1:2]).Take(3, index[3:]).Float64s())
}

// indexIn restates an element's BHLD index in the engine's layout.
func indexIn(layout attn.Layout, p *attn.Problem, element *report.Element) []int {
	i, d := element.Index, p.Dims()
	width, arranged := map[string]int{attn.Out: d.Dv, attn.DQ: d.D, attn.DK: d.D, attn.DV: d.Dv}[element.Output]
	switch {
	case arranged && layout == attn.BLHD:
		return []int{i[0], i[2], i[1], i[3]}
	case arranged && layout == attn.BLD:
		return []int{i[0], i[2], i[1]*width + i[3]}
	default:
		return i
	}
}

func (s *script) step(sig signature, p *attn.Problem) step {
	c := sig.call(p)
	var setup, operands, keywords []string
	for name, t := range p.Inputs() {
		setup = append(setup, name+" = "+s.array(t, c.Strides))
		switch {
		case len(operands) < 3:
			operands = append(operands, name)
		case name != "d_out" || !c.Autograd:
			keywords = append(keywords, name+"="+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Keywords)) {
		keywords = append(keywords, name+"="+c.Keywords[name])
	}
	if c.Seed != nil {
		s.need("random")
		setup = append(setup, fmt.Sprintf("random.seed(%d)\nnp.random.seed(%[1]d)", *c.Seed))
		if seed, has := map[string]string{"torch": "torch.manual_seed(%d)", "mlx": "mx.random.seed(%d)"}[s.Arrays]; has {
			setup = append(setup, fmt.Sprintf(seed, *c.Seed))
		}
	}
	expression := "engine(" + strings.Join(slices.Concat(operands, keywords), ", ") + ")"
	return step{strings.Join(setup, "\n"), s.bindOutputs(expression, p, c.Autograd)}
}

// bindOutputs gives statements that leave each output in a variable of its name.
func (s *script) bindOutputs(expression string, p *attn.Problem, autograd bool) string {
	var forward, gradients, varied []string
	for _, spec := range p.Specs() {
		if input, isGradient := strings.CutPrefix(spec.Name, "d"); isGradient {
			gradients, varied = append(gradients, spec.Name), append(varied, input)
		} else {
			forward = append(forward, spec.Name)
		}
	}
	outs, grads, leaves := strings.Join(forward, ", "), strings.Join(gradients, ", "), strings.Join(varied, ", ")
	switch {
	case p.DOut == nil:
		return outs + " = " + expression
	case !autograd:
		return fmt.Sprintf("result = %s\n%s, %s = map(result.get, \"%[2]s, %[3]s\".split(\", \"))", expression, outs, grads)
	case s.Arrays == "jax":
		return fmt.Sprintf("out, pull_back%s = jax.vjp(lambda %s: %s, %[2]s, has_aux=%[4]s)\n%s = pull_back(d_out)",
			strings.TrimPrefix(outs, attn.Out), leaves, expression, boolLiteral(p.ReturnLSE), grads)
	default:
		return fmt.Sprintf("leaves = [leaf.requires_grad_() for leaf in (%s)]\n%s = %s\n"+
			"%s = torch.autograd.grad(out, leaves, d_out, materialize_grads=True)", leaves, outs, expression, grads)
	}
}

func (s *script) array(t *attn.Tensor, strides attn.Strides) string {
	s.BF16 = s.BF16 || t.DType == attn.BF16
	if strides == "" || !t.DType.IsFloat() {
		return fmt.Sprintf("array(%s, %q)", s.values(t), dtypeName(t.DType))
	}
	s.Strided = inline("host/_conform/strides.py")
	return fmt.Sprintf("strided(np.array(%s), %q, lambda store: array(store, %q))", s.values(t), strides, dtypeName(t.DType))
}

func (s *script) values(t *attn.Tensor) string {
	if t.Len() <= maxReadable {
		return listLiteral(t)
	}
	s.Packed = true
	s.need("base64", "zlib")
	return packedLiteral(t)
}

var siblingImport = regexp.MustCompile(`(?m)^from \.(\w+) import .*\n`)

// inline returns a host file with the adapter helpers that it imports written out.
func inline(file string) string {
	source := strings.Replace(hostSource(file), "from __future__ import annotations\n\n", "", 1)
	return strings.TrimSpace(siblingImport.ReplaceAllStringFunc(source, func(line string) string {
		return inline(adapterDir+"/"+siblingImport.FindStringSubmatch(line)[1]+".py") + "\n\n"
	}))
}
