package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

var everyProperty = Scope{Properties: []string{"causal", "padding"}}

func TestKnownFailuresAsPeopleSaveThem(t *testing.T) {
	const list = "\ufeff  causal/f32/a:value \t# why: a bug\r\n\r\n # causal/f32/b:value\r\ncausal/f32/my #2:nan"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(list))
	for _, text := range []string{list, utf16, strings.ReplaceAll(list, "\n", "")} {
		k := must(ParseKnownFailures([]byte(text)))
		for entry, want := range map[string]bool{"causal/f32/a:value": true, "causal/f32/my #2:nan": true, "causal/f32/b:value": false, "causal/f32/a:crash": false} {
			if k.Has(entry) != want {
				t.Errorf("Has(%q) is not %v in %q", entry, want, text)
			}
		}
	}
	if _, err := ParseKnownFailures([]byte("\x08\x00\x00")); err == nil {
		t.Error("binary data was taken for a list")
	}
}

func TestStaleEntries(t *testing.T) {
	const gone = "causal/f32/gone"
	otherShard := Shard{1, 2}
	if otherShard.Has(gone) {
		otherShard.Index = 2
	}
	for _, test := range []struct {
		entry, reason, stopped string
		shard                  Shard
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
	} {
		r := reportOf("causal/f32/known known value", "causal/f32/fixed pass", "causal/f32/dodged declined")
		r.Stopped, r.Shard = test.stopped, test.shard
		must(ParseKnownFailures([]byte(test.entry+"\n"+test.entry))).Audit(r, Scope{everyProperty.Properties, test.partial})
		if test.reason == "" && len(r.Stale) > 0 || test.reason != "" && (len(r.Stale) != 1 || !strings.HasPrefix(r.Stale[0], test.entry+" ("+test.reason)) {
			t.Errorf("%+v: got %q", test, r.Stale)
		}
	}
}

func TestUpdateKeepsCommentsAndUnreachedEntries(t *testing.T) {
	r := reportOf("causal/f32/old known value", "causal/f32/fixed pass", "causal/f32/new known nan")
	k := must(ParseKnownFailures([]byte("# mine\ncausal/f32/old:value # ticket 7\ncausal/f32/fixed:value\npadding/f32/a:value\nsome prose")))
	const want = "# mine\ncausal/f32/old:value # ticket 7\npadding/f32/a:value\nsome prose\ncausal/f32/new:nan  # Lq=2 Lk=2\n"
	if diff := cmp.Diff(want, string(k.Update(r, everyProperty))); diff != "" {
		t.Error(diff)
	}
}
