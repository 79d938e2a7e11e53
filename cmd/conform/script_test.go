package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"conform": main}) }

func TestScripts(t *testing.T) { runScripts(t, "testdata/go", os.Getenv("PATH")) }

func TestPythonScripts(t *testing.T) {
	runScripts(t, "testdata/python", pathWith(testenv.Python(t, "numpy", "safetensors", "torch")))
}

// pathWith returns a PATH on which conform is the one under test, and python3 is python's.
func pathWith(python string) string {
	conform, _, _ := strings.Cut(os.Getenv("PATH"), string(os.PathListSeparator))
	return strings.Join([]string{conform, filepath.Dir(python), os.Getenv("PATH")}, string(os.PathListSeparator))
}

func runScripts(t *testing.T, dir, path string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", path)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "replay": replayFirstFailure, "await": await,
		},
	})
}

// exits STATUS ARGS... runs conform and checks its exact exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkStatus(ts, args[0], ts.Exec("conform", args[1:]...))
}

// replay STATUS REPORT gives a shell the replay command of a JSON report's first failure.
func replayFirstFailure(ts *testscript.TestScript, _ bool, args []string) {
	r, err := report.ParseJSON([]byte(ts.ReadFile(args[1])))
	ts.Check(err)
	checkStatus(ts, args[0], ts.Exec("bash", "-c", r.Failures[0].Replay))
}

// await FILE waits for a background command to make a file.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for range 6000 {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	ts.Fatalf("%s never appeared", args[0])
}

func checkStatus(ts *testscript.TestScript, want string, err error) {
	if got := exitStatus(err); strconv.Itoa(got) != want {
		ts.Fatalf("got exit status %d (%v), want %s", got, err, want)
	}
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
