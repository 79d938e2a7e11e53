package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/attnconform/attnconform/internal/testenv"
)

func TestQuotedWordsSurviveAShell(t *testing.T) {
	bash := testenv.Tool(t, "bash")
	for _, word := range []string{"", "my.py:f", "a b", "it's", `"$HOME" $(false) ` + "`false`", `a\n;*~`, "~", "#", "√d", "two\nline's\t\\"} {
		quoted := quoteWord("linux", word)
		got, err := exec.CommandContext(t.Context(), bash, "-c", "printf '[%s]' "+quoted).Output()
		if err != nil || string(got) != "["+word+"]" || strings.Contains(quoted, "\n") {
			t.Errorf("%q, quoted as %s, came back as %s; error %v", word, quoted, got, err)
		}
	}
}

func TestQuotingForPowerShell(t *testing.T) {
	for word, want := range map[string]string{`C:\a\my.py:f`: `C:\a\my.py:f`, "f32,f16": "'f32,f16'", "it's $x": "'it''s $x'"} {
		if got := quoteWord("windows", word); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
