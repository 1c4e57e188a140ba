package host

import (
	"testing"

	"github.com/node-optimizer/node-optimizer/test/hooks/scene"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) { sandbox.Main(m, &box, sandbox.Options{}) }

func TestReboot(t *testing.T)  { scene.Play(t, box, Reboot) }
func TestUpgrade(t *testing.T) { scene.Play(t, box, Upgrade) }
