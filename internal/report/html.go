package report

import (
	"bytes"
	_ "embed" // for the page's template
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

//go:embed page.html
var pageSource string

// HTML is the report as one page that loads nothing and runs no script.
func (r *Report) HTML() ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"status":   Tally.status,
		"ratio":    Tally.ratio,
		"judged":   Tally.judged,
		"counts":   func(t Tally) string { return t.counts(outcomes[1:]) },
		"plot":     r.plot,
		"ticks":    ticks,
		"headline": func(f Failure) string { return f.headline() },
		"details":  details,
		"heatMaps": heatMaps,
		"oneLine":  OneLine,
	}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, map[string]any{
		"Title": r.Title(), "Verdict": int(r.Verdict()), "Conclusion": r.conclusion(), "Conventions": r.conventions(),
		"Table": r.table(), "Failures": r.Failures, "Lists": r.lists(true), "Budget": position(1),
	})
	return html.Bytes(), err
}

// The plot's axis is error/budget, between these powers of ten.
const plotLow, plotHigh = -4, 2

// position places a ratio on the axis, as a percentage. Ratios beyond it sit at its ends.
func position(ratio Number) float64 {
	power := math.Log10(float64(ratio))
	if math.IsNaN(power) {
		power = plotHigh
	}
	return math.Round(50+900*(min(max(power, plotLow), plotHigh)-plotLow)/(plotHigh-plotLow)) / 10
}

type dot struct {
	X      float64
	Y      int
	DType  attn.DType
	Failed bool
	Title  string
}

func ticks() []dot {
	var ticks []dot
	for power := plotLow; power <= plotHigh; power++ {
		ratio := Number(math.Pow10(power))
		ticks = append(ticks, dot{X: position(ratio), Title: ratio.String()})
	}
	return ticks
}

// plot gives a dot for each judged case of a property, in a lane for its dtype.
func (r *Report) plot(property string, dtypes []attn.DType) []dot {
	var dots []dot
	for _, c := range r.Cases {
		failed := c.Outcome == Fail || c.Outcome == Known
		if c.Property != property || c.Outcome != Pass && !failed {
			continue
		}
		ratio := c.Worst
		if failed && ratio <= 1 { // a crash, say, has no ratio
			ratio = Number(math.Inf(1))
		}
		lane := 100 * (slices.Index(dtypes, c.DType) + 1) / (len(dtypes) + 1)
		dots = append(dots, dot{position(ratio), lane, c.DType, failed, OneLine(fmt.Sprintf("%s: %s, %s", c.ID, ratio.format(2, 64), c.Summary))})
	}
	return dots
}

func details(f Failure) string {
	f.Diagnosis = "" // the page sets it apart
	var p printer
	p.findings(&f)
	p.tensors(&f)
	p.commands(&f)
	return strings.TrimRight(p.String(), "\n")
}

type heatMap struct {
	Caption string
	Rows    [][]heatCell
}

type heatCell struct {
	Strength float64 // from 0 to 1
	Class    string
	Title    string
}

func heatMaps(w *Weights) []heatMap {
	if !w.drawable() {
		return nil
	}
	peak, differs := w.peak(), w.differs()
	draw := func(name string, weights [][]Number, marked bool) heatMap {
		m := heatMap{name + ": " + w.caption(), make([][]heatCell, len(weights))}
		for i, row := range weights {
			for j, weight := range row {
				cell := heatCell{Title: fmt.Sprintf("row %d, key %d: %s", w.FirstRow+i, w.FirstKey+j, weight.format(6, 64))}
				switch {
				case !weight.finite() || weight < 0:
					cell.Class = "invalid"
				case weight > 0: // even a tiny weight must look unlike none
					cell.Strength = math.Round(15+85*float64(min(weight/peak, 1))) / 100
				}
				if marked && differs(i, j) {
					cell.Class += " differs"
				}
				m.Rows[i] = append(m.Rows[i], cell)
			}
		}
		return m
	}
	return []heatMap{draw("Got", w.Got, true), draw("Expected", w.Want, false)}
}
