package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestShardsSplitExactlyAndEvenly(t *testing.T) {
	sizes := make([]int, 3)
	for i := range 300 {
		for index := range sizes {
			if (Shard{index + 1, len(sizes)}).Has(fmt.Sprint("causal/f32/", i)) {
				sizes[index]++
			}
		}
	}
	// Pinned, because the machines of one CI matrix must agree.
	if diff := cmp.Diff([]int{107, 102, 91}, sizes); diff != "" {
		t.Error(diff)
	}
}

func TestParseShard(t *testing.T) {
	if got := must(ParseShard(" 2 / 4")); got != (Shard{2, 4}) {
		t.Errorf("got %v", got)
	}
	for _, bad := range []string{"", "2", "0/4", "5/4", "1/0", "-1/-1", "1/2/3"} {
		if _, err := ParseShard(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func twoShards() (a, b *Report) {
	a, b = reportOf("p/f32/a pass", "p/f32/b fail value"), reportOf("p/f32/c fail value")
	a.Shard, b.Shard = Shard{1, 2}, Shard{2, 2}
	a.Failures, b.Failures = []Failure{{Cause: "c", Cases: []string{"p/f32/b"}}}, []Failure{{Cause: "c", Cases: []string{"p/f32/c"}}}
	a.Traits, b.Traits = []Trait{{"t", true}}, []Trait{{"t", false}}
	a.Unchecked, b.Unchecked = []string{"both"}, []string{"both", "one"}
	b.Stopped = "interrupted"
	return a, b
}

func TestMerge(t *testing.T) {
	want := reportOf("p/f32/a pass", "p/f32/b fail value", "p/f32/c fail value")
	want.Failures = []Failure{{Cause: "c", Cases: []string{"p/f32/b", "p/f32/c"}}}
	want.Traits, want.Unchecked, want.Stopped = []Trait{{"t", false}}, []string{"both"}, "interrupted"
	a, b := twoShards()
	if diff := cmp.Diff(want, must(Merge([]*Report{b, a}))); diff != "" {
		t.Error(diff)
	}
}

func TestMergeRefusesPartsOfOtherRuns(t *testing.T) {
	for want, spoil := range map[string]func(a, b *Report){
		"3/3 is missing":   func(a, b *Report) { a.Shard.Count, b.Shard.Count = 3, 3 },
		"1/3 is missing":   func(a, b *Report) { a.Shard, b.Shard = Shard{3, 3}, Shard{2, 3} },
		"given twice":      func(a, b *Report) { b.Shard = a.Shard },
		"different splits": func(_, b *Report) { b.Shard.Count = 3 },
		"not a shard":      func(_, b *Report) { b.Shard = Shard{} },
		"the seed":         func(_, b *Report) { b.Seed++ },
		"the engine":       func(_, b *Report) { b.Engine.Align.Value = "bottom-right" },
		"the selection":    func(_, b *Report) { b.Selection = []string{"q"} },
		"the version":      func(_, b *Report) { b.Conform = "v2" },
	} {
		a, b := twoShards()
		spoil(a, b)
		if _, err := Merge([]*Report{a, b}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
