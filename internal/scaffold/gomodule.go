package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

const module = "github.com/attnconform/attnconform"

// goCommands points the user's module at a checkout, since this one is not published.
func goCommands(dir string) []string {
	replace := fmt.Sprintf("go mod edit -replace %q", module+"="+filepath.ToSlash(checkout()))
	commands := []string{replace, "go mod tidy", "go test"}
	if moduleRoot(dir) == "" {
		return append([]string{"go mod init attention"}, commands...)
	}
	return commands
}

// checkout is where this program was built from, if that is still there.
func checkout() string {
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		if root := filepath.Join(file, "../../.."); moduleRoot(root) == root {
			return root
		}
	}
	return "/path/to/attnconform"
}

func moduleRoot(dir string) string {
	dir, err := filepath.Abs(dir)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}
