package properties_test

import (
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

type slip func(*attn.Problem)

func slipping(slips ...slip) attn.Engine {
	return wrapping(attn.Capabilities{Features: []attn.Feature{attn.Causal}}, func(p *attn.Problem) error {
		for _, s := range slips {
			s(p)
		}
		return nil
	})
}

func unscaledAbove(size int) slip {
	return func(p *attn.Problem) {
		if p.Dims().D > size {
			p.Scale = new(1.0)
		}
	}
}

func cappedIf(applies func(attn.Dims) bool) slip {
	return func(p *attn.Problem) {
		if applies(p.Dims()) {
			p.Softcap = 0.5
		}
	}
}

// gate runs an engine against a list, and returns the report and the list as it would be written.
func gate(t *testing.T, engine attn.Engine, text string, o properties.Options) (*properties.Report, string) {
	t.Helper()
	list, err := known.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	o.Known, o.Faults = list.Has, list.Faults()
	r := known.Run{Report: run(t, engine, o), Properties: []string{"scale"}}
	list.Audit(r)
	return r.Report, string(list.Update(r))
}

func TestAKnownFaultHoldsAtAnySeedAndHidesNoOther(t *testing.T) {
	wide := unscaledAbove(64)
	ragged := cappedIf(func(d attn.Dims) bool { return d.Lk > 64 && d.Lk%64 == 1 })
	for name, c := range map[string]struct {
		listed, now []slip
		want        report.Verdict
	}{
		"the same":                 {[]slip{wide, ragged}, []slip{wide, ragged}, properties.Conforms},
		"fixed":                    {[]slip{wide, ragged}, []slip{ragged}, properties.Fails},
		"spread":                   {[]slip{wide}, []slip{unscaledAbove(32)}, properties.Fails},
		"another cause":            {[]slip{wide}, []slip{cappedIf(func(d attn.Dims) bool { return d.D > 64 })}, properties.Fails},
		"everywhere":               {[]slip{cappedIf(func(d attn.Dims) bool { return d.B > 2 })}, []slip{cappedIf(func(attn.Dims) bool { return true })}, properties.Fails},
		"another fault":            {[]slip{wide}, []slip{wide, ragged}, properties.Fails},
		"another among the larger": {[]slip{ragged}, []slip{ragged, cappedIf(func(d attn.Dims) bool { return d.Lk > 3000 })}, properties.Fails},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, list := gate(t, slipping(c.listed...), "", properties.Options{Effort: properties.Quick, Seed: 5, AcceptFailures: true})
			if r, _ := gate(t, slipping(c.now...), list, properties.Options{Seed: 9}); r.Verdict() != c.want {
				t.Errorf("want %v from\n%s\n%s", c.want, list, r.Text())
			}
		})
	}
}

func TestAListedCaseStandsForItsFault(t *testing.T) {
	engine := slipping(unscaledAbove(64))
	list := run(t, engine, quick).Failures[0].Cases[0] + ":value"
	if r, _ := gate(t, engine, list, quick); r.Verdict() != properties.Conforms {
		t.Error(r.Text())
	}
	if r, _ := gate(t, slipping(unscaledAbove(64), cappedIf(func(d attn.Dims) bool { return d.B > 4 })), list, quick); len(r.Failures) != 1 {
		t.Error(r.Text())
	}
}
