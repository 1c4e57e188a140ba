package host

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func behind(t *testing.T, names ...string) (*Hosts, string) {
	hosts, target, err := Behind(t.Context(), box, names...)
	sandbox.Must(t, err)
	t.Cleanup(hosts.Stop)
	return hosts, target
}

func apply(t *testing.T, spec string) (string, error) {
	cmd := box.Kubectl(t.Context(), "apply", "--validate=false", "-f", "-")
	cmd.Stdin = strings.NewReader("{apiVersion: node-optimizer.io/v1alpha1, kind: NodeUpgrade, metadata: {name: next}, spec: {" + spec + "}}")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func expectStatus(t *testing.T, want string) {
	t.Helper()
	status, err := Status(t.Context(), box)
	sandbox.Must(t, err)
	if got := fmt.Sprintf("%s %d/%d %s", status.Phase, status.Upgraded, status.Nodes, status.Message); !strings.Contains(got, want) {
		t.Fatalf("the status is %q, want %q", got, want)
	}
}

func TestUpgrade(t *testing.T) { scene.Play(t, box, Upgrade) }

func TestRunAdvancesAnUpgrade(t *testing.T) {
	ctx := t.Context()
	hosts, target := behind(t, "a1", "a2", "a3", "a4", "cp1", "cp2")
	const run = "run --reasons none"
	if output, err := apply(t, `version: latest, image: "a b", workersPerRun: 0`); err == nil ||
		!strings.Contains(output, "spec.version") || !strings.Contains(output, "spec.image") || !strings.Contains(output, "spec.workersPerRun") {
		t.Errorf("the schema lets nonsense in: %s", output)
	}
	if output, err := apply(t, `version: `+target+`, image: "`+UpgradeImage+`", args: ["$(NODE_NAME); true"], workersPerRun: 2`); err != nil {
		t.Fatal(output)
	}
	sandbox.Must(t, box.Kubectl(ctx, "cordon", "a1").Run())

	plan := expect(t, 0, "plan --reasons none -o json").Stdout
	if got := strings.Count(strings.Join(strings.Fields(plan), ""), `"action":"upgrade"`); got != 4 {
		t.Errorf("the plan has %d upgrades, want 4:\n%s", got, plan)
	}
	expect(t, 0, run+closedWindow())
	sandbox.Must(t, hosts.Did(ctx))

	expect(t, 0, run)
	sandbox.Must(t, hosts.Did(ctx, "upgrade cp1", "upgrade cp2", "upgrade a2", "upgrade a3"))
	expectStatus(t, "Progressing 4/6")
	if container := hosts.Pods()[0].Spec.Containers[0]; container.Image != UpgradeImage || container.Command != nil || container.Args[0] != "$$(NODE_NAME); true" {
		t.Errorf("the image's arguments are not passed as they are: %+v", container)
	}
	expect(t, 0, run)
	expectStatus(t, "Progressing 5/6 to go: control-plane nodes 0, workers 1; a1 is kept")

	sandbox.Must(t, box.Kubectl(ctx, "uncordon", "a1").Run())
	expect(t, 0, run)
	table, err := box.Kubectl(ctx, "get", "nodeupgrades").Output()
	if got := strings.Join(strings.Fields(string(table)), " "); err != nil || !strings.Contains(got, "VERSION PHASE UPGRADED NODES AGE MESSAGE next "+target+" Complete 6 6") {
		t.Errorf("kubectl shows %s (%v)", got, err)
	}
}

func TestFailureHaltsAnUpgrade(t *testing.T) {
	ctx := t.Context()
	hosts, target := behind(t, "a1", "a2")
	upgrade := "upgrade --workers-per-run 2 --image " + UpgradeImage + " --version "
	server := version.MustParseGeneric(target)
	expect(t, 2, upgrade+"1.34", "full version")
	expect(t, 1, upgrade+server.WithMinor(server.Minor()+1).String(), "skips a minor")
	expect(t, 1, upgrade+server.WithMinor(server.Minor()-2).String(), "downgrade")
	expect(t, 0, upgrade+target+" --dry-run -o json", `"upgrade"`)
	if _, err := Status(ctx, box); !strings.Contains(fmt.Sprint(err), "there are 0 upgrades") {
		t.Fatalf("an upgrade was saved: %v", err)
	}

	hosts.Set("a1", Fails)
	expect(t, 1, upgrade+target, "exit code 1")
	expectStatus(t, "Failed 0/2 a1: pod upgrade-a1-")
	hosts.Set("a1", Idles)
	expect(t, 0, "run --reasons none", "is Failed")
	expect(t, 1, upgrade+target, "--retry")

	// The run is killed, so it is recovery that finds the failure.
	run := scene.Background(t, box, strings.Fields(upgrade+target+" --retry --join-timeout 1s --call-expiry 5s")...)
	sandbox.Eventually(t, func() error {
		if len(hosts.Pods()) < 2 {
			return errors.New("the image has not run again")
		}
		return nil
	})
	run.Kill()
	_, err := box.Run(ctx, nil, "undo")
	sandbox.Must(t, err)
	expectStatus(t, "Failed 0/2 a1: the upgrade did not finish in time")
	sandbox.Must(t, errors.Join(hosts.Did(ctx), scene.Serving(ctx, box, "a1", "a2")))

	hosts.Set("a1", "")
	expect(t, 0, upgrade+target+" --retry")
	expectStatus(t, "Complete 2/2")
}
