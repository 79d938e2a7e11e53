package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCrossCompilesWithoutCgo(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the standard library for each target")
	}
	for _, target := range []string{"linux/amd64", "darwin/arm64", "windows/amd64"} {
		goos, goarch, _ := strings.Cut(target, "/")
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", os.DevNull, ".")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", target, err, output)
		}
	}
}
