package main

import (
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

func TestRowSumsFailuresByProperty(t *testing.T) {
	r := &report.Report{
		Engine: report.Engine{Name: "e", Version: "1.0", Precision: map[attn.DType]string{attn.F32: "fused", attn.BF16: "fused"}},
		Tallies: []report.Tally{
			{Property: "scale", DType: attn.F32, Outcomes: map[report.Outcome]int{report.Pass: 5, report.Fail: 1, report.Declined: 2}},
			{Property: "scale", DType: attn.BF16, Outcomes: map[report.Outcome]int{report.Fail: 2, report.Inconclusive: 4}},
			{Property: "gqa", DType: attn.F32, Outcomes: map[report.Outcome]int{report.Unsupported: 7}},
		},
	}
	if got, want := row(r), "| `e` | 1.0 | f32 bf16 | 5 | 3 | 4 | 9 | scale 3 |\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
