package hooks

import (
	"testing"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) { sandbox.Main(m, &box, sandbox.Options{}) }

func TestRemoveStorageNode(t *testing.T)  { scene.Play(t, box, RemoveStorageNode) }
func TestRemoveControlPlane(t *testing.T) { scene.Play(t, box, RemoveControlPlane) }
