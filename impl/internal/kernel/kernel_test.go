package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// arena hands out buffers with NaN either side, so that a read out of bounds
// spoils a result, and a write out of bounds shows in the memory.
type arena[F Float] struct {
	*rand.Rand
	memory []F
	used   int
}

const guard = 19 // odd, so that buffers are misaligned

// integers are small, so that sums of their products are exact in any order.
func (a *arena[F]) integers(n int) []F {
	values := a.memory[a.used+guard:][:n:n]
	a.used += guard + n
	for i := range values {
		values[i] = F(a.IntN(17) - 8)
	}
	return values
}

// matrix has NaN between its rows too.
func (a *arena[F]) matrix(rows, columns, stride int) []F {
	values := a.integers((rows-1)*stride + columns)
	for i := range values {
		if i%stride >= columns {
			values[i] = F(math.NaN())
		}
	}
	return values
}

func (a *arena[F]) special(n int) []F {
	values := a.integers(n)
	for i := range values {
		values[i] = []F{values[i], values[i] / 3, 0, F(math.Inf(-1)), F(math.Inf(1)), F(math.NaN())}[a.IntN(6)]
	}
	return values
}

func (a *arena[F]) lanes() *[Lanes]F   { return (*[Lanes]F)(a.integers(Lanes)) }
func (a *arena[F]) size() int          { return 1 + a.IntN(1<<a.IntN(7)) }
func (a *arena[F]) width(most int) int { return min(1<<a.IntN(5), most) }
func (a *arena[F]) tileLen() int       { return Lanes * (1 + a.IntN(7)) }

func (a *arena[F]) starts(rows, n int) []int {
	starts := a.Perm(rows)
	for r := range starts {
		starts[r] *= n + 1
	}
	return starts
}

func twinCalls[F Float]() map[string]func(*Set[F], *arena[F]) {
	return map[string]func(*Set[F], *arena[F]){
		"MatMul": func(s *Set[F], a *arena[F]) {
			p := Product[F]{M: a.size(), N: a.size(), K: a.size(), Add: a.IntN(2) == 0, Ahead: a.integers(a.IntN(200))}
			p.CRow, p.BRow = p.N+a.IntN(3), p.N+a.IntN(3)
			p.C, p.B = a.matrix(p.M, p.N, p.CRow), a.matrix(p.K, p.N, p.BRow)
			if p.A, p.ARow, p.ACol = a.matrix(p.M, p.K, p.K+1), p.K+1, 1; a.IntN(2) == 0 {
				p.A, p.ARow, p.ACol = a.matrix(p.K, p.M, p.M+1), 1, p.M+1
			}
			s.MatMul(p)
		},
		"Dots": func(s *Set[F], a *arena[F]) {
			width, n, d := a.width(4), a.size(), a.size()
			s.Dots(a.integers(n*width), a.integers(width*d), a.matrix(n, d, d+1), width, n, d, d+1)
		},
		"Blend": func(s *Set[F], a *arena[F]) {
			width, n, d := a.width(4), a.size(), a.size()
			s.Blend(a.integers(width*d), a.integers(n*width), a.matrix(n, d, d+1), width, n, d, d+1)
		},
		"Interleave": func(s *Set[F], a *arena[F]) {
			rows, n := 1+a.IntN(Lanes), a.size()
			s.Interleave(a.integers(rows*n), a.matrix(rows, n, n+1), a.starts(rows, n), n, -3)
		},
		"Scale": func(s *Set[F], a *arena[F]) {
			n := a.size()
			s.Scale(a.integers(n), a.special(n), -3)
		},
		"ScaleRows": func(s *Set[F], a *arena[F]) {
			rows, n := a.size(), a.size()
			s.ScaleRows(a.matrix(rows, n, n+1), a.integers(rows*n), a.integers(rows), a.starts(rows, n), n)
		},
		"Softcap": func(s *Set[F], a *arena[F]) { s.Softcap(a.special(a.tileLen()), 3) },
		"AddBias": func(s *Set[F], a *arena[F]) {
			n := a.tileLen()
			s.AddBias(a.special(n), a.special(n))
		},
		"MaskBias": func(s *Set[F], a *arena[F]) {
			visible := make([]bool, a.size())
			for i := range visible {
				visible[i] = a.IntN(2) == 0
			}
			s.MaskBias(a.integers(len(visible)), visible)
		},
		"Clip": func(s *Set[F], a *arena[F]) {
			var r Ranges
			for lane := range Lanes {
				r.Lo[lane], r.Hi[lane] = a.Int32N(10), a.Int32N(40)
			}
			s.Clip(a.special(a.tileLen()), a.width(Lanes), a.IntN(8), &r)
		},
		"Max": func(s *Set[F], a *arena[F]) {
			tile, peak := a.integers(a.tileLen()), a.lanes()
			tile[a.IntN(len(tile))] = F(math.NaN())
			clear(peak[:])
			s.Max(tile, a.width(Lanes), peak)
		},
		"Exp": func(s *Set[F], a *arena[F]) {
			tile, peak, sum := a.special(a.tileLen()), a.lanes(), a.lanes()
			for i := range tile {
				tile[i] = min(tile[i], peak[i%Lanes])
			}
			for lane := range sum {
				sum[lane] *= sum[lane] // positive, so that nothing cancels
			}
			s.Exp(tile, peak, sum)
		},
		"Drop": func(s *Set[F], a *arena[F]) {
			d := Dropout{Threshold: a.Uint32()}
			for lane := range Lanes {
				d.Offset[lane], d.Salt[lane] = a.Uint32(), a.Uint32()
			}
			s.Drop(a.special(a.tileLen()), a.width(Lanes), a.IntN(1000), &d, 3)
		},
		"SoftmaxGrad": func(s *Set[F], a *arena[F]) {
			n := a.tileLen()
			s.SoftmaxGrad(a.special(n), a.integers(n), a.lanes(), a.lanes())
		},
		"SoftcapGrad": func(s *Set[F], a *arena[F]) {
			n := a.tileLen()
			s.SoftcapGrad(a.integers(n), a.special(n), 16)
		},
	}
}

func TestKernelsMatchTheirPortableTwins(t *testing.T) {
	t.Run("f32", func(t *testing.T) { testTwins[float32](t, 0x1p-24) })
	t.Run("f64", func(t *testing.T) { testTwins[float64](t, 0x1p-53) })
}

func testTwins[F Float](t *testing.T, roundoff float64) {
	same := func(x, y F) bool {
		return x == y || math.IsNaN(float64(x)) && math.IsNaN(float64(y)) || math.Abs(float64(x-y)/float64(x)) <= 32*roundoff
	}
	for name, call := range twinCalls[F]() {
		for seed := range uint64(300) {
			memoryAfter := func(s *Set[F]) []F {
				a := &arena[F]{Rand: rand.New(rand.NewPCG(seed, 0)), memory: slices.Repeat([]F{F(math.NaN())}, 20_000)}
				call(s, a)
				return a.memory[:a.used+guard]
			}
			if want, got := memoryAfter(Portable[F]()), memoryAfter(Best[F]()); !slices.EqualFunc(want, got, same) {
				t.Fatalf("%s, seed %d (-portable +%s):\n%s", name, seed, Best[F]().Name, cmp.Diff(want, got, cmpopts.EquateNaNs()))
			}
		}
	}
}

func TestExpAndTanhAreWithinEightRoundoffs(t *testing.T) {
	for _, set := range []*Set[float32]{Single, Portable[float32]()} {
		checkAccuracy(t, set.Name+" exp", 0x1p-24, -87, math.Exp, func(x []float32) { set.Exp(x, new([Lanes]float32), new([Lanes]float32)) })
		for _, limit := range []float64{0.3, 1, 50} {
			tanh := func(x float64) float64 { return float64(float32(limit)) * math.Tanh(x/float64(float32(limit))) }
			checkAccuracy(t, fmt.Sprint(set.Name, " softcap ", limit), 0x1p-24, -60*limit, tanh, func(x []float32) { set.Softcap(x, float32(limit)) })
		}
	}
	checkAccuracy(t, "f64 exp", 0x1p-53, -708, math.Exp, func(x []float64) { Double.Exp(x, new([Lanes]float64), new([Lanes]float64)) })
}

func checkAccuracy[F Float](t *testing.T, name string, roundoff, lowest float64, exact func(float64) float64, kernel func([]F)) {
	t.Helper()
	random, inputs := rand.New(rand.NewPCG(0, 0)), make([]F, 1<<19)
	for i := range inputs {
		inputs[i] = F(math.Ldexp(lowest*random.Float64(), -random.IntN(16)))
	}
	results, worst := slices.Clone(inputs), 0.0
	kernel(results)
	for i, x := range inputs {
		want := exact(float64(x))
		worst = max(worst, math.Abs((float64(results[i])-want)/want)/roundoff)
	}
	if t.Logf("%s errs by at most %.2f roundoffs", name, worst); !(worst <= 8) {
		t.Fail()
	}
}

func TestExpIsExactAtItsEnds(t *testing.T) {
	tile, want := [Lanes]float32{0, -200, -1e30, float32(math.Inf(-1))}, slices.Repeat([]float32{1}, Lanes)
	clear(want[1:4])
	Single.Exp(tile[:], new([Lanes]float32), new([Lanes]float32))
	if diff := cmp.Diff(want, tile[:]); diff != "" {
		t.Error(diff)
	}
}

func TestHalvesMatchTheirPortableTwins(t *testing.T) {
	every := make([]uint16, 1<<16+3)
	for i := range every {
		every[i] = uint16(i)
	}
	portable := Portable[float32]()
	for name, twins := range map[string][2]Half[float32]{"f16": {portable.F16, Single.F16}, "bf16": {portable.BF16, Single.BF16}} {
		var results [2][]float32
		for i, half := range twins {
			values := make([]float32, len(every))
			half.Widen(values, every)
			for j := range len(every) - 1 { // each tie, and the floats either side of it
				tie := math.Float32bits(values[j]/2 + values[j+1]/2)
				values = append(values, math.Float32frombits(tie-1), math.Float32frombits(tie), math.Float32frombits(tie+1))
			}
			bits := make([]uint16, len(values))
			half.Narrow(bits, values)
			half.Widen(values[len(every):], bits[len(every):])
			results[i] = values
		}
		if !slices.EqualFunc(results[0], results[1], func(x, y float32) bool { return x == y || math.IsNaN(float64(x)) && math.IsNaN(float64(y)) }) {
			t.Errorf("%s conversions differ", name)
		}
	}
}

// When avo runs out of registers it takes those of AVX-512, and says nothing.
func TestAssemblyUsesOnlyAVX2Registers(t *testing.T) {
	source, err := os.ReadFile("asm_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	if register := regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b`).Find(source); register != nil {
		t.Errorf("the assembly uses %s", register)
	}
}
