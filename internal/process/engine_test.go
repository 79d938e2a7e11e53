package process_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/process"
)

const plainGreeting = `{"protocol": 1}`

func start(t testing.TB, greeting string) (*process.Engine, error) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, dir)
	}
	engine, err := process.Start(t.Context(), process.Config{Command: []string{os.Args[0], "engine", greeting}})
	t.Cleanup(func() {
		if engine != nil {
			if err := engine.Close(); err != nil {
				t.Error(err)
			}
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return engine, err
}

func mustStart(t testing.TB) *process.Engine {
	t.Helper()
	engine, err := start(t, plainGreeting)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func problem(behaviour uint32) *attn.Problem {
	x := attn.FromFloats(attn.F32, []float64{1, 2}, 1, 1, 2, 1)
	return &attn.Problem{Q: x, K: x, V: x, Options: attn.Options{Seed: behaviour}}
}

func expectAnswer(t testing.TB, engine *process.Engine, behaviour uint32) {
	t.Helper()
	p := problem(behaviour)
	got, err := engine.Attend(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(attn.Outputs{attn.Out: p.V}, got); diff != "" {
		t.Error(diff)
	}
}

func TestGreetingDeclaresCapabilities(t *testing.T) {
	engine, err := start(t, `{"protocol": 1, "name": "fake", "dtype": ["f16"], "features": ["causal"], "notes": ["hello"]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := attn.Capabilities{Name: "fake", DTypes: []attn.DType{attn.F16}, Features: []attn.Feature{attn.Causal}}
	if diff := cmp.Diff(want, engine.Capabilities()) + cmp.Diff([]string{"hello"}, engine.Notes()); diff != "" {
		t.Error(diff)
	}
}

func TestStartSaysWhatWentWrong(t *testing.T) {
	for greeting, want := range map[string]string{
		``:                                      "cannot find libkernel.so",
		`hello`:                                 "cannot read its greeting",
		`{"protocol": 2}`:                       "has protocol 2",
		`{"protocol": 1, "dtypes": ["f32"]}`:    `unknown field "dtypes"`,
		`{"protocol": 1, "features": ["rope"]}`: `"rope"`,
		`{"error": "no GPU"}`:                   "no GPU",
	} {
		if _, err := start(t, greeting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("greeting %s: got %v, want %q", greeting, err, want)
		}
	}
	if _, err := process.Start(t.Context(), process.Config{Command: []string{"./no-such-engine"}}); err == nil {
		t.Error("a missing program started")
	}
}

func TestMisbehaviourFailsOneCall(t *testing.T) {
	sentinels := []error{attn.ErrCrashed, attn.ErrTimeout, attn.ErrBadOutput, attn.ErrModifiedInput, attn.ErrDeclined, attn.ErrDefect, attn.ErrHost}
	engine := mustStart(t)
	for _, test := range []struct {
		behaviour uint32
		sentinel  error
		text      string
	}{
		{crashes, attn.ErrCrashed, "exit status 7"},
		{exitsQuietly, attn.ErrCrashed, "exit status 0"},
		{garbles, attn.ErrBadOutput, "cannot read the reply"},
		{repliesTwice, attn.ErrBadOutput, "id of its request"},
		{writesShort, attn.ErrBadOutput, "out has 4 bytes, and f32[1 1 2 1] needs 8"},
		{writesNothing, attn.ErrBadOutput, "out was not written"},
		{saysWrongShape, attn.ErrBadOutput, "out is f32[1 1 1 2]"},
		{saysWrongType, attn.ErrBadOutput, "out is i32[1 1 2 1]"},
		{changesInput, attn.ErrModifiedInput, "its input k"},
		{raises, nil, "no such kernel"},
		{isDefective, attn.ErrDefect, "no such name"},
		{declines, attn.ErrDeclined, "too wide"},
	} {
		_, err := engine.Attend(t.Context(), problem(test.behaviour))
		if err == nil || !strings.Contains(err.Error(), test.text) {
			t.Errorf("got %v, want %q", err, test.text)
		}
		for _, sentinel := range sentinels {
			if errors.Is(err, sentinel) != errors.Is(test.sentinel, sentinel) {
				t.Errorf("%q should wrap just %v", err, test.sentinel)
			}
		}
		expectAnswer(t, engine, behaves)
	}
}

func TestErrorHoldsTheLogOfThatCallAndNothingRandom(t *testing.T) {
	engine := mustStart(t)
	expectAnswer(t, engine, floods)
	_, err := engine.Attend(t.Context(), problem(crashes))
	want := "the engine crashed: it ended before replying (exit status 7)\n" +
		"the engine's log ends:\n  case 1, from <tmp>" + string(os.PathSeparator) + "v at 0x…"
	if diff := cmp.Diff(want, err.Error()); diff != "" {
		t.Error(diff)
	}
}

func TestHangTimesOutAndRestarts(t *testing.T) {
	engine := mustStart(t)
	for _, behaviour := range []uint32{hangs, floodsForever} {
		expectAnswer(t, engine, behaves)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, attn.ErrTimeout)
		_, err := engine.Attend(ctx, problem(behaviour))
		if cancel(); !errors.Is(err, attn.ErrTimeout) || len(err.Error()) > 8000 {
			t.Errorf("got %.500v, want a short timeout error", err)
		}
	}
}

func TestAFolderThatCannotBeWrittenIsNotTheEnginesFault(t *testing.T) {
	for _, behaviour := range []uint32{behaves, losesFolder} {
		engine := mustStart(t)
		if folders, _ := filepath.Glob(filepath.Join(os.TempDir(), "conform-*")); behaviour == behaves {
			must(os.RemoveAll(folders[0]))
		}
		if _, err := engine.Attend(t.Context(), problem(behaviour)); !errors.Is(err, attn.ErrHost) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCancellingEndsACall(t *testing.T) {
	engine := mustStart(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := engine.Attend(ctx, problem(hangs)); !errors.Is(err, ctx.Err()) || errors.Is(err, attn.ErrCrashed) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func BenchmarkCall(b *testing.B) {
	engine, p := mustStart(b), problem(behaves)
	for b.Loop() {
		if _, err := engine.Attend(b.Context(), p); err != nil {
			b.Fatal(err)
		}
	}
}
