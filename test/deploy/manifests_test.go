package deploy

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write deploy/manifests from the chart")

const manifests = "../../deploy/manifests"

// generated maps each plain manifest to the values and templates that it comes from.
var generated = map[string]struct {
	values    string
	templates []string
}{
	"base/rbac.yaml":                {"", []string{"serviceaccount.yaml", "rbac-read.yaml"}},
	"base/cronjob.yaml":             {"", []string{"cronjob.yaml"}},
	"components/act/rbac.yaml":      {"dryRun: false", []string{"rbac-act.yaml", "admission.yaml"}},
	"components/scale/rbac.yaml":    {everything, []string{"rbac-scale.yaml"}},
	"components/longhorn/rbac.yaml": {everything, []string{"rbac-longhorn.yaml"}},
	"components/host/rbac.yaml":     {everything, []string{"rbac-host.yaml"}},
	"components/kured/rbac.yaml":    {everything, []string{"rbac-kured.yaml"}},
	"components/upgrades/rbac.yaml": {everything, []string{"rbac-upgrades.yaml"}},
}

func TestManifestsMatchTheChart(t *testing.T) {
	sourceComment := regexp.MustCompile(`(?m)^# Source: .*\n`)
	for file, source := range generated {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			var args []string
			for _, template := range source.templates {
				args = append(args, "--show-only", "templates/"+template)
			}
			want := "# Generated from deploy/chart by `make manifests`. Do not edit.\n" +
				sourceComment.ReplaceAllString(render(t, source.values, args...), "")
			path := filepath.Join(manifests, file)
			if *update {
				if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Errorf("run `make manifests` (-chart +file):\n%s", diff)
			}
		})
	}
}
