package sandbox

import "syscall"

// A group of its own keeps Ctrl-C from the child, so that the parent decides the order of stopping.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
