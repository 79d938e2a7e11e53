package properties_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/properties"
)

// spoiler is impl, but for one element of one output in one kind of case.
type spoiler struct {
	attn.Engine
	output string
	when   func(*attn.Problem) bool
	spoil  func(float64) float64
}

func (s spoiler) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	outputs, err := s.Engine.Attend(ctx, p)
	if t := outputs[s.output]; t != nil && s.when(p) {
		outputs[s.output] = edit.Map(t, func(at int, x float64) float64 {
			if at == t.Len()*2/3 {
				return s.spoil(x)
			}
			return x
		})
	}
	return outputs, err
}

func kindsOfCase(level attn.Level) map[string]func(*attn.Problem) bool {
	kinds := map[string]func(*attn.Problem) bool{
		"empty row":      screen.HasEmptyRow,
		"negative scale": func(p *attn.Problem) bool { return p.Scale != nil && *p.Scale < 0 },
		"one key":        func(p *attn.Problem) bool { return p.Dims().Lk == 1 },
		"one query":      func(p *attn.Problem) bool { return p.Dims().Lq == 1 },
		"many rows":      func(p *attn.Problem) bool { return p.Dims().Lq > 256 },
		"many keys":      func(p *attn.Problem) bool { return p.Dims().Lk > 256 },
		"wide heads":     func(p *attn.Problem) bool { return p.Dims().D >= 128 },
	}
	for _, f := range impl.Engine().Capabilities().Features {
		if level.Has(f) && f != attn.EitherAlign {
			kinds[string(f)] = func(p *attn.Problem) bool { return slices.Contains(p.Features(), f) }
		}
	}
	return kinds
}

// likeliest spares the test those properties that never ask for an output, or take long.
func likeliest(level attn.Level, output string) []string {
	switch {
	case output == attn.LSE:
		return []string{"oracle", "lse"}
	case output == attn.Out && level == attn.LayerLevel:
		return []string{"empty-rows", "dropout", "projections", "precision", "gradients"}
	case output == attn.Out:
		return nil
	}
	return []string{"oracle", "gradients", "dropout"}
}

func TestSpoilingOneOutputInOneKindOfCaseFails(t *testing.T) {
	spoils := []func(float64) float64{
		func(float64) float64 { return math.NaN() },
		func(x float64) float64 { return max(-1e30, x) + 1 + math.Abs(max(-1e30, x)) },
	}
	for level, outputs := range map[attn.Level][]string{
		attn.AttentionLevel: {attn.Out, attn.LSE, attn.DQ, attn.DK, attn.DV, attn.DBias},
		attn.LayerLevel:     {attn.Out, attn.DX, attn.DWQKV, attn.DWOut},
	} {
		options := properties.Options{Effort: properties.Core, FailFast: true, Declare: attn.Capabilities{Level: level, DTypes: []attn.DType{attn.F32}}}
		for name, when := range kindsOfCase(level) {
			for n, output := range outputs {
				if name == string(attn.BlockTable) && output != attn.Out && output != attn.LSE {
					continue // there is no gradient through pages
				}
				if name == "negative scale" && level == attn.LayerLevel {
					continue
				}
				t.Run(fmt.Sprint(level, "/", output, "/", name), func(t *testing.T) {
					t.Parallel()
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					options := options
					options.Select = likeliest(level, output)
					options.Known = func(string) bool { cancel(); return false } // the first failure needs no shrinking
					r, err := properties.Run(ctx, spoiler{impl.Engine(), output, when, spoils[(n+len(name))%2]}, options)
					if err != nil || r.Verdict() != properties.Fails {
						t.Error(err, r.Text())
					}
				})
			}
		}
	}
}
