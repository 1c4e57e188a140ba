//go:build !linux

package agent

import (
	"errors"
	"os/exec"
)

func confine(*exec.Cmd, string) error { return errors.New("only Linux hosts can be rebooted") }
