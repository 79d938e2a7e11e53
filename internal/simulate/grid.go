package simulate

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// dice are the chances of one place in one run. They depend on nothing but their seed,
// so a verdict repeats.
type dice uint64

// at gives the dice of a part of that place. It is SplitMix64's finaliser.
func (d dice) at(n int) dice {
	x := uint64(d) + uint64(n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return dice(x ^ x>>31)
}

// signed is uniform on [−1,1).
func (d dice) signed() float64 { return float64(int64(d)) * 0x1p-63 }

// of is uniform on [−1,1), the same for equal values, and opposite for opposite ones.
func (d dice) of(x float64) float64 {
	// The last bits of a float64 sum differ between values that a kernel holds as equal.
	hash := (math.Float64bits(x)<<1>>13 ^ uint64(d)) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>32) * 0xbf58476d1ce4e5b9
	return float64(int64(hash)) * math.Copysign(0x1p-63, x)
}

// grid rounds as a type does, with its values in other places.
//
// In even runs it is the type's own grid, stretched, so that nearby values err alike.
// In odd runs each distinct value errs on its own by up to half a step, which shows what a
// step between two nearby values does. Equal values always err alike.
type grid struct {
	format           attn.Format
	stretch, shrink  float64
	dice             dice
	scatters, flush  bool
	roundoff, lowest float64
	half             uint64 // half a step, in a float64's bits
}

func (r *run) grid(d dice) grid {
	stretch := 0.75 + d.signed()/4
	return grid{
		format: attn.Format{Bits: r.IO.Bits, MinNormal: r.IO.MinNormal, Max: math.MaxFloat64}, stretch: stretch, shrink: 1 / stretch,
		dice: d.at(0), scatters: r.number%2 == 1, flush: r.FlushesSubnormals, roundoff: r.IO.Roundoff(), lowest: r.IO.MinNormal, half: 1 << max(0, 52-r.IO.Bits),
	}
}

// scaled is the grid on which x·by is rounded.
func (g grid) scaled(by float64) grid {
	if by = math.Abs(by); by > 0x1p-200 {
		g.stretch, g.shrink = g.stretch*by, g.shrink/by
	}
	return g
}

func (g *grid) round(x float64) float64 {
	y := x * g.stretch
	switch size := math.Abs(y); {
	case size >= g.lowest && !g.scatters:
		return g.nearest(y) * g.shrink
	case size >= g.lowest:
		return x + g.halfStep(y)*g.dice.of(x)
	case size == 0 || g.flush:
		return 0
	case !g.scatters:
		return g.format.Round(y) * g.shrink
	default:
		return x + min(size, g.lowest*g.roundoff)*g.dice.of(x)*g.shrink
	}
}

// nearest rounds a normal value, with no upper limit.
func (g *grid) nearest(y float64) float64 {
	return math.Float64frombits((math.Float64bits(y) + g.half) &^ (2*g.half - 1))
}

func (g *grid) halfStep(y float64) float64 {
	return math.Float64frombits(math.Float64bits(y)&(0x7ff<<52)) * g.roundoff * g.shrink
}

// roundAll repeats the usual cases of round, so that they are compiled into the loop.
func (g grid) roundAll(values []float64) {
	for i, x := range values {
		switch y := x * g.stretch; {
		case !(math.Abs(y) >= g.lowest):
			values[i] = g.round(x)
		case g.scatters:
			values[i] += g.halfStep(y) * g.dice.of(x)
		default:
			values[i] = g.nearest(y) * g.shrink
		}
	}
}
