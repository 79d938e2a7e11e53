package impl_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/attnconform/attnconform/attn"
)

func TestDropoutIsIndependentAlongEveryAxis(t *testing.T) {
	d := attn.Dims{B: 3, Hq: 4, Lq: 128, Lk: 256}
	const sigmas = 5
	for _, rate := range []float64{0.1, 0.5} {
		keeps := kept(t, d, attn.Options{Dropout: rate, Seed: 0}).Float64s()
		n := float64(len(keeps))
		if mean := stat.Mean(keeps, nil); math.Abs(mean-(1-rate)) > sigmas*math.Sqrt(rate*(1-rate)/n) {
			t.Errorf("dropout %v keeps %v of the weights", rate, mean)
		}
		others := map[string][]float64{
			"key": keeps[1:], "vector": keeps[16:], "row": keeps[d.Lk:], "diagonal": keeps[d.Lk+1:], "antidiagonal": keeps[d.Lk-1:],
			"panel": keeps[16*d.Lk:], "head": keeps[d.Lq*d.Lk:], "batch": keeps[d.Hq*d.Lq*d.Lk:],
			"seed": kept(t, d, attn.Options{Dropout: rate, Seed: 1}).Float64s(),
		}
		for name, other := range others {
			if r := stat.Correlation(keeps[:len(other)], other, nil); math.Abs(r) > sigmas/math.Sqrt(float64(len(other))) {
				t.Errorf("dropout %v has correlation %v with the next %s", rate, r, name)
			}
		}
		// Dependence among a row's keys would show in the spread of its count.
		var counts []float64
		for row := 0; row < len(keeps); row += d.Lk {
			counts = append(counts, stat.Mean(keeps[row:][:d.Lk], nil))
		}
		if ratio := stat.Variance(counts, nil) * float64(d.Lk) / (rate * (1 - rate)); math.Abs(ratio-1) > sigmas*math.Sqrt(2/float64(len(counts))) {
			t.Errorf("dropout %v gives rows %v times the binomial variance", rate, ratio)
		}
	}
}
