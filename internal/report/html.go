package report

import (
	"errors"
	"io"
)

// ErrNoPage marks a result that has no HTML form.
var ErrNoPage = errors.New("only plans and runs have html output; use text, json or yaml")

func writeHTML(io.Writer, any) error { return errors.New("html is not built yet") }
