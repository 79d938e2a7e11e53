//go:build unix && !linux

package process

import "syscall"

// dieWithParent has no equivalent here: an orphan ends when it finds its input closed.
func dieWithParent(*syscall.SysProcAttr) {}
