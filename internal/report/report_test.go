package report

import (
	"encoding/xml"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// reportOf tallies cases, each given as "property/dtype/name outcome [kind]".
func reportOf(cases ...string) *Report {
	r := &Report{Schema: SchemaVersion, Command: "run", Seed: 1, Effort: "default", Engine: Engine{
		Name: "mine", Version: "1.0", Level: attn.AttentionLevel, Layout: attn.BHLD, Features: []attn.Feature{attn.Causal, attn.Mask},
		Align: Setting{Value: "top-left", Probed: true}, EmptyRows: Setting{Value: "zero"}, Precision: map[attn.DType]string{attn.F32: "exact", attn.BF16: "flash"},
	}}
	for _, text := range cases {
		words := append(strings.Fields(text), "")
		id := strings.Split(words[0], "/")
		c := Case{ID: words[0], Property: id[0], DType: attn.DType(id[1]), Outcome: Outcome(words[1]), Kind: words[2], Summary: "Lq=2 Lk=2"}
		c.Worst = map[Outcome]Number{Pass: 0.25, Fail: 12345, Known: 3}[c.Outcome]
		r.Add(&Report{Cases: []Case{c}, Tallies: []Tally{{Property: c.Property, DType: c.DType, Outcomes: map[Outcome]int{c.Outcome: 1}, Worst: c.Worst}}})
	}
	return r
}

func sample() *Report {
	r := reportOf("agreement/f32/a pass", "agreement/bf16/a pass", "agreement/bf16/b inconclusive", "causal/f32/a fail value",
		"causal/bf16/a fail value", "padding/f32/a known nan", "window/f32/a unsupported", "state/f32/a fail crash")
	x := attn.FromFloats(attn.F32, []float64{1, 0.1, -2, 0, 5, 6, 7, 8}, 1, 2, 2, 2)
	wide := func(visible int) (rows [][]Number) {
		for i := range 3 {
			rows = append(rows, make([]Number, 10))
			for j := range visible + i {
				rows[i][j] = 1 / Number(visible+i)
			}
		}
		return rows
	}
	r.Failures = []Failure{{
		Property: "causal", DType: attn.F32, Kind: "value", Cases: []string{"causal/f32/a", "causal/bf16/a"}, Summary: "Lq=2 Lk=2 causal",
		Message: "2 of 8 elements are over budget", Cause: "no-causal", Diagnosis: "matches attention that ignores causal", Needs: []string{"causal", "Lk ≥ 2"},
		Element: &Element{"out", []int{0, 0, 0, 1}, 0.05, 0.1, 1.25e-7},
		Weights: &Weights{Got: [][]Number{{0.75, 0.25}, {1e-9, 1}}, Want: [][]Number{{1, 0}, {1e-9, 1}}},
		Case: &corpus.Case{
			Problem: &attn.Problem{Q: x, K: x, V: x, Mask: attn.FromBools([]bool{true, false}, 1, 1, 1, 2), Options: attn.Options{Causal: true}},
			Got:     attn.Outputs{"out": x}, Expected: attn.Outputs{"out": attn.Zeros(attn.F64, 1, 1, 64, 64)},
		},
		Replay: "conform replay my.py:f --corpus a.safetensors", Script: "a.py",
	}, {
		Property: "state", DType: attn.F32, Kind: "crash", Cases: []string{"state/f32/a"}, Flaky: true,
		Message: "the engine crashed; its log ends:\nSegmentation fault", Weights: &Weights{FirstRow: 9, FirstKey: 120, Got: wide(5), Want: wide(4)},
	}}
	r.Traits, r.Unchecked = []Trait{{"deterministic", true}}, []string{"window: not declared"}
	r.Warnings, r.Stale = []string{"50% of the elements are inconclusive"}, []string{"padding/f32/b:nan (now passes)"}
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGoldenReports(t *testing.T) {
	r := sample()
	for name, got := range map[string]string{
		"report.txt": r.Text(), "report.json": string(must(r.JSON())), "report.xml": string(must(r.JUnit())),
		"summary.md": r.Markdown(), "annotations.txt": r.Annotations("a,b.py"),
	} {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), got); diff != "" {
			t.Errorf("%s (-want +got; -update accepts it):\n%s", name, diff)
		}
	}
}

func TestVerdict(t *testing.T) {
	for _, test := range []struct {
		outcomes, stopped string
		stale             []string
		want              Verdict
	}{
		{outcomes: "pass known declined unsupported inconclusive", want: Conforms},
		{outcomes: "known declined unsupported inconclusive", want: NoVerdict},
		{want: NoVerdict},
		{outcomes: "pass fail", want: Fails},
		{outcomes: "pass", stale: []string{"entry"}, want: Fails},
		{outcomes: "pass", stopped: "interrupted", want: NoVerdict},
		{outcomes: "fail", stopped: "interrupted", want: Fails},
	} {
		r := reportOf()
		r.Stopped, r.Stale = test.stopped, test.stale
		for outcome := range strings.FieldsSeq(test.outcomes) {
			r.Add(reportOf("p/f32/a " + outcome))
		}
		if got := r.Verdict(); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
		var junit junitDocument
		if err := xml.Unmarshal(must(r.JUnit()), &junit); err != nil || (junit.Failures+junit.Errors == 0) != (test.want == Conforms) {
			t.Errorf("%+v: JUnit disagrees with the verdict", test)
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	r := sample()
	r.Failures[0].Weights.Got = [][]Number{{Number(math.NaN()), Number(math.Inf(1))}, {Number(math.Inf(-1)), 5e-324}}
	data := must(r.JSON())
	if diff := cmp.Diff(string(data), string(must(must(ParseJSON(data)).JSON()))); diff != "" {
		t.Error(diff)
	}
	for _, bad := range []string{"", "[]", "{}", `{"schema": 1}`, `{"schema": 2, "tallies": []}`, string(data[:len(data)/2])} {
		if _, err := ParseJSON([]byte(bad)); err == nil {
			t.Errorf("%.30q was taken for a report", bad)
		}
	}
}

func TestReplayListsEachCaseThatDidNotPass(t *testing.T) {
	r := reportOf("corpus/f32/a pass", "corpus/f16/b unsupported")
	r.Command, r.Cases[1].Detail, r.Cases[1].Required = "replay", "no f16", true
	if text := r.Text(); !strings.Contains(text, "corpus/f16/b: unsupported: no f16") || strings.Contains(text, "corpus/f32/a") {
		t.Error(text)
	}
}

func TestSaveFailures(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	if err := reportOf("p/f32/a pass").SaveFailures(dir, nil); err != nil || len(must(os.ReadDir(filepath.Dir(dir)))) > 0 {
		t.Errorf("with no failure, got error %v or a folder", err)
	}
	r := sample()
	if err := r.SaveFailures(dir, func(file string) string { return "replay " + file }); err != nil {
		t.Fatal(err)
	}
	r.Failures[0].Property = "corpus" // as when the file is replayed
	if err := r.SaveFailures(dir, nil); err != nil {
		t.Fatal(err)
	}
	f := r.Failures[0]
	want := *f.Case
	want.Name, want.Path, want.Note, want.Source = "causal-f32-no-causal", f.File, f.Diagnosis, "mine 1.0"
	if diff := cmp.Diff([]*corpus.Case{&want}, must(corpus.Load(dir))); diff != "" || f.Replay != "replay "+f.File {
		t.Errorf("replay is %q, and the case differs by:\n%s", f.Replay, diff)
	}
}

func TestJUnitStaysSmall(t *testing.T) {
	for _, n := range []int{5_000, 100_000} {
		r := sample()
		for i := range n {
			c := Case{ID: fmt.Sprint("causal/f32/", i), Property: "causal", DType: attn.F32, Outcome: Fail, Detail: strings.Repeat("<", 100) + "\n" + hostile}
			r.Cases, r.Failures[0].Cases = append(r.Cases, c), append(r.Failures[0].Cases, c.ID)
		}
		data := string(must(r.JUnit()))
		if listed := strings.Count(data, "<testcase"); len(data) > 10e6 || strings.Count(data, r.Failures[0].Diagnosis) != 1 || n == 5_000 && listed < n {
			t.Errorf("%d cases give %d bytes and %d tests", n, len(data), listed)
		}
	}
}
