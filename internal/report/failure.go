package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// A tensor is printed if a person could take it in.
const (
	maxPrintedRows  = 12
	maxPrintedWidth = 16
	maxNumericKeys  = 6 // more weights than this in a row are drawn as shades
)

// Text is the failure as on a terminal, without colour.
func (f *Failure) Text() string {
	var p printer
	p.failure(f, true)
	return p.String()
}

func (f *Failure) headline() string {
	grounds := []string{f.Kind, plural(len(f.Cases), "case")}
	if f.Test == "simulation" {
		grounds[0] += " by simulation"
	}
	if f.Flaky {
		grounds = append(grounds, "flaky: it does not always repeat")
	}
	return OneLine(fmt.Sprintf("%s in %s (%s)", f.Property, f.DType, strings.Join(grounds, ", ")))
}

func (p *printer) failure(f *Failure, inFull bool) {
	p.line(p.paint(red, "FAIL") + " " + p.paint(bold, f.headline()))
	p.findings(f)
	if inFull {
		p.tensors(f)
		p.field("weights", f.Weights.lines()...)
	}
	p.commands(f)
}

func (p *printer) findings(f *Failure) {
	p.field("diagnosis", OneLine(f.Diagnosis))
	p.field("needs", OneLine(strings.Join(f.Needs, ", ")))
	p.field("case", OneLine(f.Summary))
	p.field("problem", quoted(f.Message)...)
	if e := f.Element; e != nil {
		p.field("worst", fmt.Sprintf("%s%s: got %s, want %s, budget %s",
			OneLine(e.Output), index(e.Index), f.show(e.Got), f.show(e.Want), e.Budget.format(2, 64)))
	}
}

// show prints a result with the digits that its type can tell apart.
func (f *Failure) show(n Number) string {
	if f.DType == attn.F64 {
		return n.String()
	}
	return n.format(9, 64)
}

func (p *printer) tensors(f *Failure) {
	c := f.Case
	if c == nil || c.Problem == nil {
		return
	}
	if len(c.Before) > 0 {
		p.field("after", plural(len(c.Before), "earlier call")+", saved with the case")
	}
	for name, t := range c.Problem.Inputs() {
		p.field(name, tensorLines(t, -1)...)
	}
	output := attn.Out
	if f.Element != nil {
		output = f.Element.Output
	}
	p.field("got", tensorLines(c.Got[output], 6)...)
	p.field("want", tensorLines(c.Expected[output], 6)...)
}

func (p *printer) commands(f *Failure) {
	p.field("replay", OneLine(f.Replay))
	if f.Replay == "" {
		p.field("file", OneLine(f.File))
	}
	p.field("script", OneLine(f.Script))
}

func index(positions []int) string { return strings.ReplaceAll(fmt.Sprint(positions), " ", ",") }

// tensorLines prints one row a line, with the leading index where a new matrix starts.
// With digits −1, each value reads back exactly.
func tensorLines(t *attn.Tensor, digits int) []string {
	if t == nil {
		return nil
	}
	shape := slices.Concat([]int{1, 1}[min(len(t.Shape), 2):], t.Shape)
	outer, height, width := shape[:len(shape)-2], shape[len(shape)-2], shape[len(shape)-1]
	if t.Len() == 0 || width > maxPrintedWidth || t.Len() > maxPrintedRows*width {
		return []string{t.String() + ", too large to print"}
	}
	bits := 32
	if t.DType == attn.F64 || t.DType == attn.I32 {
		bits = 64
	}
	var rows [][]string
	for values := range slices.Chunk(t.Float64s(), width) {
		var row []string
		for _, x := range values {
			row = append(row, Number(x).format(digits, bits))
		}
		rows = append(rows, row)
	}
	lines := align(rows, " ")
	for i := range lines {
		lines[i] = "[" + lines[i] + "]"
		if i%height == 0 && len(lines) > height {
			lines[i] += "  at " + index(unravel(i/height, outer))
		}
	}
	return lines
}

func unravel(flat int, shape []int) []int {
	positions := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		positions[axis], flat = flat%size, flat/size
	}
	return positions
}

func (w *Weights) caption() string {
	return fmt.Sprintf("batch %d, head %d, keys from %d", w.Batch, w.Head, w.FirstKey)
}

// drawable reports whether Got and Want are matrices of one size.
func (w *Weights) drawable() bool {
	return w != nil && len(w.Want) > 0 && slices.EqualFunc(w.Got, w.Want, func(got, want []Number) bool { return len(got) == len(want) })
}

// differs returns a test for the weights that stand out as wrong.
func (w *Weights) differs() func(i, j int) bool {
	gap := func(i, j int) float64 { return math.Abs(float64(w.Got[i][j] - w.Want[i][j])) }
	var largest float64
	for i, row := range w.Want {
		for j := range row {
			if Number(gap(i, j)).finite() {
				largest = max(largest, gap(i, j))
			}
		}
	}
	return func(i, j int) bool {
		got, want := w.Got[i][j], w.Want[i][j]
		return got.finite() != want.finite() || want == 0 && got != 0 || gap(i, j) > max(largest/4, 0.005)
	}
}

// lines draws the weights that the engine gave beside the right ones.
func (w *Weights) lines() []string {
	if !w.drawable() {
		return nil
	}
	draw, width, differs := numericWeight, 8, w.differs()
	if len(w.Want[0]) > maxNumericKeys {
		draw, width = shadedWeight(w.peak()), 2
	}
	rows := [][]string{{"", "got", "want"}}
	for i := range w.Want {
		var got, want strings.Builder
		for j := range w.Want[i] {
			cell := draw(w.Got[i][j])
			if differs(i, j) {
				cell += "*"
			}
			fmt.Fprintf(&got, "%-*s", width, cell)
			fmt.Fprintf(&want, "%-*s", width, draw(w.Want[i][j]))
		}
		rows = append(rows, []string{"row " + strconv.Itoa(w.FirstRow+i), got.String(), want.String()})
	}
	return append([]string{w.caption() + "; * differs"}, align(rows, "  ", 0, 1, 2)...)
}

// peak is the weight that is drawn darkest.
func (w *Weights) peak() Number {
	peak := Number(math.SmallestNonzeroFloat64)
	for _, weight := range slices.Concat(slices.Concat(w.Got, w.Want)...) {
		if weight.finite() {
			peak = max(peak, min(weight, 1))
		}
	}
	return peak
}

func numericWeight(weight Number) string {
	switch {
	case weight == 0:
		return "·"
	case weight >= 0.0005 && weight < 9:
		return fmt.Sprintf("%.3f", float64(weight))
	}
	return weight.format(1, 64)
}

func shadedWeight(peak Number) func(Number) string {
	return func(weight Number) string {
		switch {
		case weight == 0:
			return "·"
		case !weight.finite() || weight < 0:
			return "?"
		}
		return []string{"░", "▒", "▓", "█"}[int(min(weight/peak*4, 3))]
	}
}
