//go:build unix

package process

import (
	"os/exec"
	"sync"
	"syscall"
)

// startGroup starts cmd in a session of its own, so that Ctrl-C reaches only us and
// one signal ends all that it starts.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if all are gone
	}), nil
}
