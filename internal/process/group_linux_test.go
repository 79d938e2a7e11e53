package process_test

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestResetEndsGrandchildren(t *testing.T) {
	engine := mustStart(t)
	_, err := engine.Attend(t.Context(), problem(leavesGrandchild))
	pid := strings.TrimPrefix(err.Error(), "declined: ")
	running := func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	if !running() {
		t.Fatalf("no grandchild was started: %v", err)
	}
	if err := engine.Reset(t.Context()); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(30 * time.Second); running(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the grandchild is still running")
		}
	}
	expectAnswer(t, engine, behaves)
}
