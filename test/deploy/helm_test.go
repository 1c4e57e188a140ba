// Package deploy tests the Helm chart and the plain manifests.
package deploy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/node-optimizer/node-optimizer/test/need"
)

const (
	chart = "../../deploy/chart"
	// name is the release, its namespace and its service account.
	name = "node-optimizer"

	everything = `
dryRun: false
scale: {enabled: true}
longhorn: {enabled: true}
reboots: {enabled: true}
upgrades: {enabled: true}
kured: {enabled: true}
`
)

// execute runs a program and returns its stdout. The error holds its stderr.
func execute(t *testing.T, stdin, program string, args ...string) (string, error) {
	t.Helper()
	need.Program(t, program)
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, stdout, &stderr)
	}
	return string(stdout), err
}

func tryRender(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	return execute(t, values, "helm", append([]string{"template", name, chart, "--namespace", name, "--kube-version", "1.34.0", "--values", "-"}, args...)...)
}

func render(t *testing.T, values string, args ...string) string {
	t.Helper()
	rendered, err := tryRender(t, values, args...)
	if err != nil {
		t.Fatal(err)
	}
	return rendered
}
