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

type table struct {
	title    string
	shapes   []workload.Shape
	backward bool
	peers    []string
}

// print writes each row as soon as it is measured.
func (t table) print(w io.Writer, measure func(workload.Shape, int) (map[string]float64, error)) error {
	if len(t.shapes) == 0 {
		return nil
	}
	row := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := slices.Concat([]string{"B,Hq,Hkv,Lq,Lk,D,causal", "Threads", "impl"}, t.peers, []string{"Ratio"})
	fmt.Fprintf(w, "\n### %s\n\n", t.title)
	row(header...)
	fmt.Fprintf(w, "|---|%s\n", strings.Repeat("--:|", len(header)-1))
	for _, threads := range []int{1, 2} {
		var ratios []float64
		for _, shape := range t.shapes {
			seconds, err := measure(shape, threads)
			if err != nil {
				return err
			}
			cells, ratio := t.cells(shape, seconds)
			row(append([]string{shape.String(), fmt.Sprint(threads)}, cells...)...)
			ratios = append(ratios, ratio)
		}
		mean := make([]string, len(header))
		mean[0], mean[1], mean[len(mean)-1] = "**Geometric mean**", fmt.Sprint(threads), fmt.Sprintf("**%.2f**", stat.GeometricMean(ratios, nil))
		row(mean...)
	}
	return nil
}

func (t table) cells(shape workload.Shape, seconds map[string]float64) (cells []string, ratio float64) {
	flops := shape.FLOPs()
	if t.backward {
		flops = shape.TrainingFLOPs()
	}
	speed := func(engine string) string { return fmt.Sprintf("%.1f", flops/seconds[engine]/1e9) }
	cells, ratio = []string{speed("impl")}, math.Inf(1)
	for _, peer := range t.peers {
		cells, ratio = append(cells, speed(peer)), min(ratio, seconds[peer]/seconds["impl"])
	}
	return append(cells, fmt.Sprintf("%.2f", ratio)), ratio
}
