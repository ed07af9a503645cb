package servers

import (
	"os"
	"os/exec"
	"syscall"
)

// endWithParent keeps a kill -9 of the parent from leaving the child behind.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }

// reach returns a path by which cmd, run as another user, can reach dir even if
// that user may not enter the directories above it, such as root's home.
func reach(cmd *exec.Cmd, dir *os.File) string {
	cmd.ExtraFiles = []*os.File{dir}
	return "/proc/self/fd/3"
}
