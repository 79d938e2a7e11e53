package known

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *List { return must(Parse([]byte(text))) }

// runOf is a default run of cases, each given as "property/dtype/name outcome [kind]".
func runOf(cases ...string) Run {
	r := &report.Report{Effort: "default", Engine: report.Engine{
		Name: "mine", Level: attn.AttentionLevel, EmptyRows: report.Setting{Value: "zero"}, Precision: map[attn.DType]string{attn.F32: "exact"},
	}, Scope: &report.Scope{
		Reach: map[attn.DType]report.Reach{attn.F32: {Features: []attn.Feature{attn.Causal, attn.Mask}}}, Largest: attn.Dims{Lq: 100, Lk: 900},
	}}
	for _, text := range cases {
		words := append(strings.Fields(text), "")
		id := strings.Split(words[0], "/")
		r.Cases = append(r.Cases, report.Case{ID: words[0], Outcome: report.Outcome(words[1]), Kind: words[2], Summary: "B=1 H=2", Required: id[2] == "mine"})
		r.Tallies = append(r.Tallies, report.Tally{Property: id[0], DType: attn.DType(id[1])})
	}
	return Run{Report: r, Properties: []string{"corpus", "causal", "padding"}}
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	const list = "\ufeff  causal/f32/a:value \t# why: a bug\r\n\r\n # causal/f32/b:value\r\ncausal/f32/my #2:nan\r\n\tfault  f32 nan\tneeds=Lk>=9,causal, # why\r\n"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(list))
	for _, text := range []string{list, utf16, strings.ReplaceAll(list, "\n", "")} {
		k := parse(text)
		for entry, want := range map[string]bool{"causal/f32/a:value": true, "causal/f32/my #2:nan": true, "causal/f32/b:value": false, "causal/f32/a:crash": false} {
			if k.Has(entry) != want {
				t.Errorf("Has(%q) is not %v in %q", entry, want, text)
			}
		}
		if diff := cmp.Diff([]Fault{{DType: attn.F32, Kind: "nan", Needs: Conditions{"causal": 1, "Lk": 9}}}, k.Faults()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, text := range []string{"\x08\x00\x00", "import numpy\n", "# Title\nprose", `{"schema": 1}`, "https://example.org/a/b:80", "fault tolerance is good"} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q was taken for a list", text)
		}
	}
	for _, typo := range []string{"causal/*", "fault f32 value needs=casual", "fault f32 value seed=x", "fault f32 cause=a", "scope f32 feature=gqa"} {
		if err := parse("causal/f32/a:value\n" + typo).Check(); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q: got %v", typo, err)
		}
	}
}

func TestStaleEntries(t *testing.T) {
	const gone, found = "causal/f32/gone", "fault f32 nan example=causal/elsewhere"
	otherShard := report.Shard{Index: 1, Count: 2}
	if otherShard.Has(gone) {
		otherShard.Index = 2
	}
	for _, test := range []struct {
		entry, reason, stopped string
		shard                  report.Shard
		partial                bool
	}{
		{entry: "causal/f32/known:value"},
		{entry: "causal/f32/known:nan", reason: "now fails as value"},
		{entry: "causal/f32/fixed:value", reason: "now passes"},
		{entry: "causal/f32/fixed:value", reason: "now passes", stopped: "interrupted"},
		{entry: "causal/f32/dodged:value", reason: "is now declined"},
		{entry: gone + ":value", reason: "matches nothing"},
		{entry: gone + ":value", stopped: "interrupted"},
		{entry: gone + ":value", shard: otherShard},
		{entry: gone + ":value", partial: true},
		{entry: "causal/f16/a:value"},  // the dtype is not selected
		{entry: "padding/f32/a:value"}, // nor is the property
		{entry: "casual/f32/a:value", reason: "matches nothing"},
		{entry: "causal/f23/a:value", reason: "matches nothing"},
		{entry: "causal/*", reason: "matches nothing"},
		{entry: found},
		{entry: "fault f32 value example=causal/fixed", reason: "now passes"},
		{entry: "fault f32 value example=causal/dodged", reason: "is now declined"},
		{entry: "fault f32 value example=causal/new", reason: "now fails in another way"},
		{entry: "fault f32 value example=causal/gone", reason: "no case shows it"},
		{entry: "fault f32 value", reason: "no case shows it"},
		{entry: "fault f32 value example=causal/gone", shard: otherShard},
		{entry: "fault f32 value example=padding/a"},
		{entry: "fault f16 value example=causal/a"},
	} {
		r := runOf("causal/f32/known known value", "causal/f32/fixed pass", "causal/f32/dodged declined", "causal/f32/new fail nan")
		r.Stopped, r.Shard, r.Partial, r.Faults = test.stopped, test.shard, test.partial, []report.KnownFault{{Entry: found}}
		parse(heading + "\n" + test.entry + "\n" + test.entry).Audit(r)
		if test.reason == "" && len(r.Stale) > 0 || test.reason != "" && (len(r.Stale) != 1 || !strings.HasPrefix(r.Stale[0], test.entry+" ("+test.reason)) {
			t.Errorf("%+v: got %q", test, r.Stale)
		}
	}
}

func TestARunThatChecksLessIsStale(t *testing.T) {
	list := must(Parse(parse("").Update(runOf())))
	reach := func(change func(*report.Reach)) func(*Run) {
		return func(r *Run) {
			changed := r.Scope.Reach[attn.F32]
			change(&changed)
			r.Scope.Reach[attn.F32] = changed
		}
	}
	for _, test := range []struct {
		change func(*Run)
		reason string
	}{
		{func(*Run) {}, ""},
		{reach(func(r *report.Reach) { r.Features = append(r.Features, attn.GQA) }), ""},
		{reach(func(r *report.Reach) { r.Features = r.Features[:1] }), "no longer checks mask"},
		{reach(func(r *report.Reach) { r.Exclusive = [][]attn.Feature{r.Features} }), "no longer checks causal with mask"},
		{reach(func(r *report.Reach) { r.HeadSizes = []int{64} }), "head sizes 64"},
		{reach(func(r *report.Reach) { r.Limits = map[string]int{"max_length": 8} }), "max_length is now 8"},
		{reach(func(r *report.Reach) { r.Limits = map[string]int{"length_multiple": 8} }), "length_multiple is now 8"},
		{func(r *Run) { r.Engine.EmptyRows.Value = "undefined" }, "empty_rows"},
		{func(r *Run) { r.Engine.Precision[attn.F32] = "exact,tf32" }, "allows more"},
		{func(r *Run) { r.Engine.Precision[attn.F32] = "exact,acc=f64" }, ""},
		{func(r *Run) { r.Scope.Largest.Lk = 64 }, "largest Lk"},
		{func(r *Run) { r.Scope.Largest.Lk, r.Effort = 64, "quick" }, ""},
		{func(r *Run) { clear(r.Scope.Reach) }, "not tested"},
		{func(r *Run) { clear(r.Scope.Reach); r.ChoseDTypes = true }, ""},
	} {
		r := runOf()
		test.change(&r)
		if list.Audit(r); (len(r.Stale) == 0) != (test.reason == "") || !strings.Contains(strings.Join(r.Stale, ""), test.reason) {
			t.Errorf("got %q, want %q", r.Stale, test.reason)
		}
	}
}

func TestUpdateUpgradesAFormat1ListAndKeepsItsComments(t *testing.T) {
	r := runOf("causal/f32/old known value", "causal/f32/twin known value", "causal/f32/third known value", "causal/f32/fixed pass", "corpus/f32/mine known nan")
	r.Faults = []report.KnownFault{
		{Entry: "fault f32 value example=causal/old", Cases: []string{"causal/f32/old", "causal/f32/twin", "causal/f32/third"}},
		{Entry: "fault f32 nan needs=mask example=causal/new", Description: "it is\nNaN"},
	}
	k := parse("# mine\ncausal/f32/old:value # ticket 7\ncausal/f32/twin:value  # B=1 H=2 mask[1 1 2 2] top-left\ncausal/f32/third:value # see above\n" +
		"causal/f32/fixed:value\npadding/f32/a:value")
	const want = `# mine
fault f32 value example=causal/old  # ticket 7
# see above
padding/f32/a:value
scope f32 level=attention empty_rows=zero precision=exact features=causal,mask judged=Lk>=900,Lq>=100
corpus/f32/mine:nan  # B=1 H=2
fault f32 nan needs=mask example=causal/new  # conform: it is NaN
`
	for range 2 {
		got := k.Update(r)
		if diff := cmp.Diff(want, string(got)); diff != "" {
			t.Error(diff)
		}
		k = must(Parse(got))
	}
}

func TestWhichFaultsAreTheSame(t *testing.T) {
	fault := func(text string) Fault { return must(parseFault(strings.Fields(text))) }
	for _, test := range []struct {
		listed, found string
		want          bool
	}{
		{"f32 value cause=scale-missing needs=D>=65", "f32 nan cause=scale-missing needs=D>=128,causal", true},
		{"f32 value cause=scale-missing needs=D>=65", "f32 value cause=scale-missing needs=D>=33", false},
		{"f32 value cause=scale-missing needs=D>=65", "f16 value cause=scale-missing needs=D>=65", false},
		{"f32 value cause=scale-missing needs=D>=65", "f32 value cause=scale-wrong needs=D>=65 example=b/b", false},
		{"f32 value cause=scale-missing needs=D>=65 example=a/a", "f32 value needs=D>=65 example=b/b", true},
		{"f32 value cause=scale-missing needs=D>=65 example=a/a", "f32 value needs=D>=65 example=a/a", false},
		{"f32 value needs=Lk>=65", "f32 value needs=Lk>=97", true},
		{"f32 value needs=Lk>=65", "f32 crash needs=Lk>=65", false},
		{"f32 value needs=Lk>=65", "f32 value needs=Lk>=65,gqa", false},
		{"f32 value cause=keys-dropped needs=Lk>=65", "f32 value cause=keys-dropped needs=Lk>=3001", false},
		{"f32 value outputs=dq needs=gradients", "f32 value outputs=dk,dq needs=gradients", false},
		{"f32 value outputs=dk,dq needs=gradients", "f32 value outputs=dq needs=gradients", true},
		{"f32 nan needs=score>=16", "f32 nan needs=Lq>=701", false},
		{"f32 empty-row cause=empty-row-mean needs=mask", "f32 empty-row cause=empty-row-mean needs=mask,causal", true},
		{"f32 empty-row cause=empty-row-mean needs=mask", "f32 empty-row cause=empty-row-inconsistent needs=mask example=b/b", false},
	} {
		if got := fault(test.listed).Is(fault(test.found)); got != test.want {
			t.Errorf("%+v", test)
		}
	}
}
