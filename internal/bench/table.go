package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/attnconform/attnconform/internal/bench/workload"
)

// timings holds each engine's seconds for each way of calling it, the standard way first.
type timings map[string][]float64

func (t timings) keepLower(other timings) {
	for engine, seconds := range other {
		for i, before := range t[engine] {
			seconds[i] = min(seconds[i], before)
		}
		t[engine] = seconds
	}
}

// A choice picks the call of a peer that a set of columns shows.
var choices = []struct {
	suffix string
	pick   func(seconds []float64) float64
}{{"", func(seconds []float64) float64 { return seconds[0] }}, {", best", slices.Min[[]float64]}}

type table struct {
	title    string
	shapes   []workload.Shape
	backward bool
	peers    []string
}

// print writes each row as soon as it is measured.
func (t table) print(w io.Writer, measure func(workload.Shape, int) (timings, error)) error {
	if len(t.shapes) == 0 {
		return nil
	}
	row := func(cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := t.header()
	fmt.Fprintf(w, "\n### %s\n\n", t.title)
	row(header)
	fmt.Fprintf(w, "|---|%s\n", strings.Repeat("--:|", len(header)-1))
	for _, threads := range []int{1, 2} {
		ratios := make([][]float64, len(choices))
		for _, shape := range t.shapes {
			seconds, err := measure(shape, threads)
			if err != nil {
				return err
			}
			cells := []string{shape.String(), fmt.Sprint(threads), t.speed(shape, seconds["impl"][0])}
			for i, choice := range choices {
				ratio := math.Inf(1)
				for _, peer := range t.peers {
					chosen := choice.pick(seconds[peer])
					cells, ratio = append(cells, t.speed(shape, chosen)), min(ratio, chosen/seconds["impl"][0])
				}
				cells, ratios[i] = append(cells, fmt.Sprintf("%.2f", ratio)), append(ratios[i], ratio)
			}
			row(cells)
		}
		row(t.means(threads, ratios))
	}
	return nil
}

func (t table) header() []string {
	cells := []string{"B,Hq,Hkv,Lq,Lk,D,causal", "Threads", "impl"}
	for _, choice := range choices {
		for _, name := range slices.Concat(t.peers, []string{"Ratio"}) {
			cells = append(cells, name+choice.suffix)
		}
	}
	return cells
}

func (t table) means(threads int, ratios [][]float64) []string {
	cells := []string{"**Geometric mean**", fmt.Sprint(threads), ""}
	for _, column := range ratios {
		cells = append(cells, make([]string, len(t.peers))...)
		cells = append(cells, fmt.Sprintf("**%.2f**", stat.GeometricMean(column, nil)))
	}
	return cells
}

func (t table) speed(shape workload.Shape, seconds float64) string {
	flops := shape.FLOPs()
	if t.backward {
		flops = shape.TrainingFLOPs()
	}
	return fmt.Sprintf("%.1f", flops/seconds/1e9)
}
