package fit_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
)

func TestPodAffinity(t *testing.T) {
	abroad := func(change func(*fixture, *corev1.PodAffinityTerm)) func(*fixture) {
		return func(f *fixture) {
			f.pod("db", "other", 1).Namespace = "data"
			change(f, repel(f.web, term("db", host)))
		}
	}
	gold := &metav1.LabelSelector{MatchLabels: map[string]string{"class": "gold"}}
	runRemovals(t, []removalCase{
		{"we repel a resident", "didn't match pod anti-affinity", func(f *fixture) {
			f.pod("db", "other", 1)
			repel(f.web, term("db", host))
		}},
		{"a resident repels us", "existing pods anti-affinity", func(f *fixture) { repel(f.pod("db", "other", 1), term("web", host)) }},
		{"a terminating resident still repels", "existing pods anti-affinity", func(f *fixture) {
			db := f.pod("db", "other", 1)
			db.DeletionTimestamp = &metav1.Time{}
			repel(db, term("web", host))
		}},
		{"a node without the key is in no domain", "", func(f *fixture) { repel(f.pod("db", "other", 1), term("web", "rack")) }},
		{"two movers repel each other", "anti-affinity", func(f *fixture) { repel(f.pod("db", "old", 1), term("web", host)) }},
		{"another namespace", "", abroad(func(*fixture, *corev1.PodAffinityTerm) {})},
		{"a listed namespace", "anti-affinity", abroad(func(_ *fixture, term *corev1.PodAffinityTerm) { term.Namespaces = []string{"data"} })},
		{"a namespace of unknown labels", "anti-affinity", abroad(func(_ *fixture, term *corev1.PodAffinityTerm) { term.NamespaceSelector = gold })},
		{"a namespace that is not selected", "", abroad(func(f *fixture, term *corev1.PodAffinityTerm) {
			f.AddNamespace("data", labels.Set{"class": "tin"})
			term.NamespaceSelector = gold
		})},
		{"matchLabelKeys", "", func(f *fixture) {
			f.web.Labels["version"], f.pod("web", "other", 1).Labels["version"] = "2", "1"
			repel(f.web, term("web", host)).MatchLabelKeys = []string{"version"}
		}},
		{"affinity met", "", func(f *fixture) {
			f.pod("db", "other", 1)
			attract(f.web, term("db", zone))
		}},
		{"affinity unmet", "pod affinity rules", func(f *fixture) { attract(f.web, term("db", zone)) }},
		{"one pod must meet all terms", "pod affinity rules", func(f *fixture) {
			f.pod("db", "other", 1)
			f.pod("cache", "other", 1)
			attract(f.web, term("db", zone), term("cache", zone))
		}},
		{"the first of its kind goes anywhere", "", func(f *fixture) { attract(f.web, term("web", zone)) }},
		{"a follower moves after the pod it follows", "", func(f *fixture) {
			f.pod("db", "old", 1)
			attract(f.web, term("db", host))
		}},
	})
}

func TestSpread(t *testing.T) {
	honor, ignore := corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	onePerNode := func(change func(*fixture, *corev1.TopologySpreadConstraint)) func(*fixture) {
		return func(f *fixture) {
			f.pod("web", "other", 1)
			change(f, spread(f.web, host))
		}
	}
	manyPods := func(onOther int) func(*fixture) {
		return func(f *fixture) {
			f.node("full", "a", 0)
			for range 4 {
				f.pod("web", "full", 1)
			}
			for range onOther {
				f.pod("web", "other", 1)
			}
			f.pod("web", "other", 1).DeletionTimestamp = &metav1.Time{}
			spread(f.web, zone)
		}
	}
	unselected := func(policy *corev1.NodeInclusionPolicy) func(*fixture) {
		return onePerNode(func(f *fixture, c *corev1.TopologySpreadConstraint) {
			f.web.Spec.NodeSelector, c.NodeAffinityPolicy = map[string]string{zone: "b"}, policy
		})
	}
	runRemovals(t, []removalCase{
		{"the cordoned node is still a domain", "topology spread", onePerNode(func(*fixture, *corev1.TopologySpreadConstraint) {})},
		{"unless taints are honoured", "", onePerNode(func(_ *fixture, c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = &honor })},
		{"too few domains", "topology spread", onePerNode(func(_ *fixture, c *corev1.TopologySpreadConstraint) {
			c.NodeTaintsPolicy, c.MinDomains = &honor, new(int32(2))
		})},
		{"a larger skew", "", onePerNode(func(_ *fixture, c *corev1.TopologySpreadConstraint) { c.MaxSkew = 2 })},
		{"soft", "", onePerNode(func(_ *fixture, c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway })},
		{"an empty selector counts nothing", "", onePerNode(func(_ *fixture, c *corev1.TopologySpreadConstraint) { c.LabelSelector = &metav1.LabelSelector{} })},
		{"a terminating pod is not counted", "", onePerNode(func(f *fixture, _ *corev1.TopologySpreadConstraint) { f.Pods[1].DeletionTimestamp = &metav1.Time{} })},
		{"node affinity is honoured by default", "", unselected(nil)},
		{"node affinity ignored", "topology spread", unselected(&ignore)},
		{"more pods than nodes, evenly spread", "", manyPods(4)},
		{"more pods than nodes, one too many", "topology spread", manyPods(5)},
		{"missing label", "missing required label", func(f *fixture) { spread(f.web, "rack") }},
	})
}

func TestSurge(t *testing.T) {
	for name, c := range map[string]struct {
		method           fit.Method
		change           func(*fixture)
		surges, onlyOnce bool
	}{
		"the old pod bars its zone":       {method: fit.Surge, onlyOnce: true, change: func(f *fixture) { repel(f.web, term("web", zone)) }},
		"and is then evicted, if allowed": {method: fit.SurgeOrEvict, change: func(f *fixture) { repel(f.web, term("web", zone)) }},
		"nothing in the way":              {method: fit.SurgeOrEvict, surges: true, change: func(*fixture) {}},
		"the released pod's own term still matches its successor": {method: fit.Surge, onlyOnce: true, change: func(f *fixture) {
			repel(f.web, term("web", zone)).MatchLabelKeys = []string{"pod-template-hash"}
		}},
		"the old pod counts in a spread": {method: fit.Surge, onlyOnce: true, change: func(f *fixture) {
			f.node("full", "c", 1)
			spread(f.web, zone)
		}},
		"unless the spread goes by the hash that it lost": {method: fit.Surge, surges: true, change: func(f *fixture) {
			f.node("full", "c", 1)
			spread(f.web, zone).MatchLabelKeys = []string{"pod-template-hash"}
		}},
		"a ReadWriteOncePod claim": {method: fit.Surge, onlyOnce: true, change: func(f *fixture) {
			f.disk(f.web, "data")
			f.Claims[0].Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.owned()
			f.method, f.other.Labels[zone] = c.method, "a"
			c.change(f)
			removal := f.removal("old")
			out := f.prove(removal)
			if misfits := out.Refused[removal].Misfits; c.onlyOnce {
				if len(misfits) != 1 || !misfits[0].OnlySurge {
					t.Errorf("misfits %v, want one that only the surge causes", misfits)
				}
			} else if len(out.Drains) != 1 || out.Drains[0].Moves[0].Surge != c.surges {
				t.Errorf("misfits %v, want a move with Surge %v", misfits, c.surges)
			}
		})
	}
}
