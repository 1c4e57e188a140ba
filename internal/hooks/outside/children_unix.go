//go:build unix

package outside

import (
	"os/exec"
	"syscall"
)

// endWithChildren makes a time-out end what the hook started too, so that a
// script's last command cannot land after the undo.
func endWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
