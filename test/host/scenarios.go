package host

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-optimizer/node-optimizer/internal/host/upgrade"
	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// UpgradeImage is an image that nothing pulls.
const UpgradeImage = "example.com/upgrader:test"

// Reboot has two of three hosts ask for a reboot. Each must get exactly one.
func Reboot(ctx context.Context, box *sandbox.Sandbox) (*scene.Scene, error) {
	if err := scene.Set(ctx, box, scene.Nodes("n1", "n2", "n3"), "n1"); err != nil {
		return nil, err
	}
	hosts, err := Start(ctx, box)
	if err != nil {
		return nil, err
	}
	return &scene.Scene{
		Args: []string{"reboot", "--if-required", "n1", "n2", "n3", ImageFlag},
		Stop: hosts.Stop,
		Check: func(ctx context.Context) error {
			return errors.Join(hosts.Did(ctx, "reboot n1", "reboot n3"), scene.Serving(ctx, box, "n1", "n2", "n3"))
		},
	}, hosts.RequireReboot("n1", "n3")
}

// Upgrade takes a control plane and then a worker up one minor version, each exactly once.
func Upgrade(ctx context.Context, box *sandbox.Sandbox) (*scene.Scene, error) {
	hosts, target, err := Behind(ctx, box, "a1", "cp1")
	if err != nil {
		return nil, err
	}
	return &scene.Scene{
		Args: []string{"upgrade", "--version", target, "--image", UpgradeImage, "--retry"},
		Stop: hosts.Stop,
		Check: func(ctx context.Context) error {
			status, err := Status(ctx, box)
			if err == nil && (status.Phase != upgrade.Complete || status.Upgraded != 2) {
				err = fmt.Errorf("the upgrade's status is %+v", status)
			}
			return errors.Join(err, hosts.Did(ctx, "upgrade cp1", "upgrade a1"), scene.Serving(ctx, box, "a1", "cp1"))
		},
	}, nil
}

// Behind sets a scene of nodes that are one minor version behind the API server, whose version it returns.
func Behind(ctx context.Context, box *sandbox.Sandbox, names ...string) (*Hosts, string, error) {
	info, err := box.Client.Discovery().ServerVersion()
	if err != nil {
		return nil, "", err
	}
	server, nodes := version.MustParseGeneric(info.GitVersion), scene.Nodes(names...)
	for _, node := range nodes {
		node.(*corev1.Node).Status.NodeInfo.KubeletVersion = fmt.Sprintf("v1.%d.2", server.Minor()-1)
	}
	if err := scene.Set(ctx, box, nodes, names[0]); err != nil {
		return nil, "", err
	}
	hosts, err := Start(ctx, box)
	return hosts, "v" + server.String(), err
}

// Status returns the status of the one upgrade that there is.
func Status(ctx context.Context, box *sandbox.Sandbox) (upgrade.Status, error) {
	all, err := upgrade.Store{Client: box.Dynamic}.List(ctx)
	if err != nil || len(all) != 1 {
		return upgrade.Status{}, errors.Join(err, fmt.Errorf("there are %d upgrades", len(all)))
	}
	return all[0].Status, nil
}
