package drain_test

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

func TestWhatCanBeKnownBeforehandIsABlocker(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code, says string
		prepare    func(*scene)
	}{
		{"gap", "maxSurge is 0", func(s *scene) {
			web := s.single()
			web.Spec.Strategy = noSurge
			s.add(web)
		}},
		{"gap", "rollout", func(s *scene) {
			s.add(s.single(sandbox.NeverReady()))
			s.patchDeployment(`{"spec":{"template":{"spec":{"hostname":"next"}}}}`)
			s.await("half a rollout", func() bool { return s.readDeployment().Status.Replicas == 2 })
			s.patchDeployment(`{"spec":{"paused":true}}`)
		}},
		{"gap", "ResourceQuota", func(s *scene) {
			s.add(s.single())
			s.limitPods("1")
		}},
		{"gap", "StatefulSet", func(s *scene) { s.add(sandbox.StatefulSet(s.ns, "web", 1, s.here(sandbox.On(s.a))...)) }},
		{"returns-to-node", "cordon", func(s *scene) {
			s.add(s.single(func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			}))
		}},
	} {
		t.Run(c.says, func(t *testing.T) {
			s := newScene(t)
			c.prepare(s)
			result, err := box.Run(t.Context(), nil, "drain", s.a, "--dry-run", "-o", "json")
			s.must(err)
			var plan optimizer.Plan
			if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || result.ExitCode != 1 || len(plan.Kept) != 1 {
				t.Fatalf("%v: %+v", err, result)
			}
			if blockers := plan.Kept[0].Blockers; !slices.ContainsFunc(blockers, func(b optimizer.Blocker) bool {
				return b.Code == c.code && strings.Contains(b.Message, c.says)
			}) {
				t.Errorf("blockers %+v", blockers)
			}
		})
	}
}

// Not parallel, since a run's recovery would give back the nodes of other tests.
func TestTheCommandGivesBackOnSIGTERMAndThenSucceeds(t *testing.T) {
	s := newSerialScene(t)
	s.add(s.single(sandbox.NeverReady()), sandbox.MinAvailable(s.ns, "web", "1"))
	s.observe()
	launch := func() *sandbox.Process {
		cmd, err := box.Command(t.Context(), nil, "drain", s.a)
		s.must(err)
		cmd.Stderr = t.Output()
		process, err := sandbox.Spawn(cmd)
		s.must(err)
		t.Cleanup(process.Kill)
		return process
	}
	process := launch()
	s.successors("web", 1)
	s.must(process.Cmd.Process.Signal(syscall.SIGTERM))
	if process.Wait() == nil {
		t.Error("an interrupted drain exited 0")
	}
	s.asFound()
	s.oldPodsServe()

	process = launch()
	s.letReady("web", 1)
	s.must(process.Wait())
	s.noGap()
	if pods := s.pods("web"); len(pods) != 1 || pods[0].Spec.NodeName == s.a || !cluster.PodReady(&pods[0]) {
		t.Errorf("ended with %v", pods)
	}
	s.node.Spec.Unschedulable = true
	s.asFound()
}
