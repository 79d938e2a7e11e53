package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

const hostile = "\x1b[2J\x1b]0;title\a\x00\r\u202e\xff<script>alert(1)</script>]]>\n::error::forged\n```\n##[error]![x](http://x)"

func hostileReport() *Report {
	r := sample()
	r.Command, r.Engine.Name, r.Stopped, r.Warnings = "replay", hostile, hostile, []string{hostile}
	r.Cases[3].ID, r.Cases[3].Detail = hostile, hostile
	r.Failures[0].Message, r.Failures[0].Replay, r.Failures[0].Cases = hostile, hostile, []string{hostile}
	return r
}

func TestEngineTextStaysText(t *testing.T) {
	r := hostileReport()
	page, junit := string(must(r.HTML())), must(r.JUnit())
	for name, text := range map[string]string{"text": r.Text(), "annotations": r.Annotations(""), "markdown": r.Markdown(), "html": page, "junit": string(junit)} {
		if strings.ContainsAny(text, "\x1b\a\x00\r\u202e") || strings.Contains(text, "##[") {
			t.Errorf("%s holds a control sequence", name)
		}
		for line := range strings.Lines(text) {
			if name != "junit" && strings.HasPrefix(strings.TrimSpace(line), "::error::forged") {
				t.Errorf("%s has the line %q", name, line)
			}
		}
	}
	if err := xml.Unmarshal(junit, new(junitDocument)); err != nil {
		t.Error(err)
	}
	if strings.Contains(page, "<script") {
		t.Error("the page holds a script")
	}
	if markdown := r.Markdown(); !strings.Contains(markdown, "\n``````text\n") || !strings.Contains(markdown, `\!\[x\]`) {
		t.Errorf("markup is live in:\n%s", markdown)
	}
}

func TestPageIsSelfContained(t *testing.T) {
	page := string(must(sample().HTML()))
	for text, want := range map[string]int{
		"<circle": 6, `class="heat"`: 4, "matches attention that ignores causal": 1,
		"src=": 0, "href=": 0, "url(": 0, "ZgotmplZ": 0, // the last marks a value that the template refused
	} {
		if got := strings.Count(page, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}

func TestColourAddsNothingElse(t *testing.T) {
	r := sample()
	if coloured := r.Terminal(true); coloured == r.Text() || Harmless(coloured) != r.Text() {
		t.Error(coloured)
	}
}
