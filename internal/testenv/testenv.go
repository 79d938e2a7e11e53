// Package testenv finds the interpreters and tools that tests of real engines need.
// A test whose tool is missing is skipped, but fails in CI, where all are installed.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const pythonVariable = "CONFORM_TEST_PYTHON"

// findModules looks for modules without importing them, which can take seconds.
const findModules = `import importlib.util, sys
missing = [name for name in sys.argv[1:] if importlib.util.find_spec(name) is None]
sys.exit("no module named " + ", ".join(missing) if missing else 0)`

// Python returns an interpreter that has the given top-level modules: the one in
// $CONFORM_TEST_PYTHON, else python3 on PATH.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python, err := exec.LookPath(cmp.Or(os.Getenv(pythonVariable), "python3"))
	if err != nil {
		unavailable(t, "%v; set %s", err, pythonVariable)
	}
	args := append([]string{"-c", findModules}, modules...)
	if output, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput(); err != nil {
		unavailable(t, "%s: %sset %s to another interpreter", python, output, pythonVariable)
	}
	return python
}

// Tool returns the path of a program, from beside $CONFORM_TEST_PYTHON or from PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if python := os.Getenv(pythonVariable); python != "" {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(python), name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		unavailable(t, "%v", err)
	}
	return path
}

func unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
