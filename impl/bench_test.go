package impl_test

import (
	"cmp"
	"flag"
	"runtime"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/bench/workload"
)

var shapes = flag.String("shapes", "", "the shapes to time: "+workload.Syntax)

// timeCalls uses b.N: with b.Loop, the first value of -cpu is measured before it takes effect.
func timeCalls(b *testing.B, flops float64, call func() error) {
	b.ReportAllocs()
	for i := range 1 + b.N {
		if i == 1 {
			b.ResetTimer() // the first call sets up scratch memory
		}
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(flops*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
}

func forShapes(b *testing.B, defaults string, run func(*testing.B, workload.Shape)) {
	list, err := workload.Parse(cmp.Or(*shapes, defaults))
	if err != nil {
		b.Fatal(err)
	}
	for _, shape := range list {
		b.Run(shape.String(), func(b *testing.B) { run(b, shape) })
	}
}

func BenchmarkAttention(b *testing.B) {
	forShapes(b, workload.ForwardShapes, func(b *testing.B, s workload.Shape) { timeCalls(b, s.FLOPs(), s.Forward()) })
}

func BenchmarkTraining(b *testing.B) {
	forShapes(b, workload.TrainingShapes, func(b *testing.B, s workload.Shape) { timeCalls(b, s.TrainingFLOPs(), s.Training()) })
}

const optionShapes = "1,12,12,512,512,64,0;1,32,8,1,4096,128,0"

// BenchmarkOptions counts the work of the plain call, so an option that hides
// keys can show more GFLOP/s than the processor has.
func BenchmarkOptions(b *testing.B) {
	type call = impl.Attention[float32]
	forShapes(b, optionShapes, func(b *testing.B, shape workload.Shape) {
		s, full := seeded(0), [4]int{1, shape.Hq, shape.Lq, shape.Lk}
		mostly := func(flag float64, shape ...int) []bool {
			return s.tensor(attn.Bool, func() float64 { return pick(s, flag, flag, flag, 1-flag) }, shape...).Bools()
		}
		for _, option := range []struct {
			name string
			set  func(*call)
		}{
			{"plain", func(*call) {}},
			{"causal", func(a *call) { a.Causal, a.Align = true, attn.BottomRight }},
			{"window", func(a *call) { a.Window, a.Align = &attn.Window{127, 0}, attn.BottomRight }},
			{"mask", func(a *call) { a.Mask = impl.Broadcast[bool]{Data: mostly(1, full[:]...), Shape: full} }},
			{"key_padding", func(a *call) { a.KeyPadding = mostly(0, shape.B, shape.Lk) }},
			{"bias", func(a *call) {
				a.Bias = impl.Broadcast[float32]{Data: s.normal(attn.F32, full[:]...).Float32s(), Shape: full}
			}},
			{"softcap", func(a *call) { a.Softcap = 30 }},
			{"sinks", func(a *call) { a.Sinks = workload.Normal(shape.Hq) }},
			{"dropout", func(a *call) { a.Dropout = 0.1 }},
			{"pages", func(a *call) {
				a.PageSize = 16
				for _, page := range s.Perm(shape.B * shape.Lk / a.PageSize) {
					a.BlockTable = append(a.BlockTable, int32(page))
				}
			}},
		} {
			b.Run(option.name, func(b *testing.B) {
				a := shape.Attention()
				option.set(a)
				out := make([]float32, len(a.Q))
				timeCalls(b, shape.FLOPs(), func() error { return a.Forward(out, nil) })
			})
		}
	})
}

// BenchmarkDTypes goes through the engine, so it includes allocating the output.
func BenchmarkDTypes(b *testing.B) {
	forShapes(b, optionShapes, func(b *testing.B, shape workload.Shape) {
		for _, dtype := range attn.FloatTypes() {
			p := seeded(0).plain(dtype, shape.Dims)
			p.Causal, p.Align = shape.Causal, attn.TopLeft
			b.Run(string(dtype), func(b *testing.B) {
				timeCalls(b, shape.FLOPs(), func() error {
					_, err := impl.Engine().Attend(b.Context(), p)
					return err
				})
			})
		}
	})
}

// BenchmarkMemory reports all that one call allocates when it starts with no scratch memory.
func BenchmarkMemory(b *testing.B) {
	forShapes(b, "1,1,1,2048,2048,64,1;1,1,1,8192,8192,64,1;1,1,1,32768,32768,64,1", func(b *testing.B, s workload.Shape) {
		b.Run("forward", func(b *testing.B) { b.ReportMetric(coldBytes(b, s.Forward())/(1<<20), "MiB") })
		b.Run("training", func(b *testing.B) { b.ReportMetric(coldBytes(b, s.Training())/(1<<20), "MiB") })
	})
}

func coldBytes(t testing.TB, call func() error) float64 {
	t.Helper()
	runtime.GC()
	runtime.GC() // a pool is emptied by the second collection
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := call(); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}
