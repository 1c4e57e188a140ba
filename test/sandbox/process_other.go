//go:build !linux

package sandbox

import "syscall"

// Only Linux can tie a child to its parent. Elsewhere it shares the terminal's Ctrl-C.
func childAttributes() *syscall.SysProcAttr { return nil }
