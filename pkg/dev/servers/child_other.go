//go:build !linux

package servers

import (
	"os"
	"os/exec"
	"syscall"
)

func endWithParent(*syscall.SysProcAttr) {}

func reach(_ *exec.Cmd, dir *os.File) string { return dir.Name() }
