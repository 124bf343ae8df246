//go:build unix

package browser

import (
	"os/exec"
	"syscall"
)

// ownProcessGroup makes the end of the command's context kill Chromium's child processes too.
func ownProcessGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
