package optimizer

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-optimizer/node-optimizer/cluster"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

type changes = []func(*scene)

func annotatePod(key, value string) func(*scene) {
	return func(s *scene) { s.pod("web-0").Annotations[key] = value }
}

func withVolume(name string, source corev1.VolumeSource, readOnly bool) func(*scene) {
	return func(s *scene) {
		spec := &s.pod("web-0").Spec
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: readOnly})
	}
}

func emptyDir(name string, medium corev1.StorageMedium) func(*scene) {
	return withVolume(name, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}, false)
}

func hostPath(readOnly bool) func(*scene) {
	return withVolume("host", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}, readOnly)
}

func withJob(age time.Duration) func(*scene) {
	return func(s *scene) {
		s.addPod("task", "victim", 100, ownedByKind("batch/v1", "Job", "task")).CreationTimestamp = ago(age)
	}
}

func withBarePod(s *scene) { s.addPod("bare", "victim", 100, nil) }

func toleratingAll(s *scene) {
	s.pod("web-0").Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func TestPodRules(t *testing.T) {
	const evicted = "web-0:evict"
	startedAgo := func(age time.Duration) func(*scene) {
		return func(s *scene) { s.pod("web-0").Status.StartTime = new(ago(age)) }
	}
	budget := func(healthy, desired int32) func(*scene) {
		return func(s *scene) { s.addBudget("web", "web", healthy, desired) }
	}
	sick := func(pod string) func(*scene) { return func(s *scene) { sicken(s.pod(pod)) } }
	surge := func(mode SurgeMode) func(*scene) { return func(s *scene) { s.policy.Surge = mode } }
	oneOfThreeSick := func(s *scene) { s.addDeployment("api", 100, "victim", "n1", "n2"); sicken(s.pod("api-2")) }
	for _, c := range []struct {
		name         string
		changes      changes
		codes, moves string
	}{
		{"not safe to evict", changes{annotatePod(safeToEvict, "false")}, "do-not-evict", ""},
		{"on completion", changes{annotatePod(safeToEvict, "on-completion")}, "do-not-evict", ""},
		{"a block beats a permit", changes{annotatePod(safeToEvict, "true"), annotatePod("karpenter.sh/do-not-disrupt", "true")}, "do-not-evict", ""},
		{"protected for a while", changes{annotatePod("karpenter.sh/do-not-disrupt", "30m"), startedAgo(20 * time.Minute)}, "do-not-evict", ""},
		{"protected until started", changes{annotatePod("karpenter.sh/do-not-disrupt", "30m")}, "do-not-evict", ""},
		{"protection is over", changes{annotatePod("karpenter.sh/do-not-disrupt", "30m"), startedAgo(time.Hour)}, "", evicted},
		{"protection is nonsense", changes{annotatePod("karpenter.sh/do-not-disrupt", "yes")}, "", evicted},
		{"retired mark", changes{annotatePod("karpenter.sh/do-not-evict", "true")}, "do-not-evict", ""},
		{"descheduler", changes{annotatePod("descheduler.alpha.kubernetes.io/prefer-no-eviction", "")}, "do-not-evict", ""},
		{"descheduler lifts nothing", changes{annotatePod("descheduler.alpha.kubernetes.io/evict", ""), emptyDir("data", "")}, "empty-dir", ""},
		{"bare pod", changes{withBarePod}, "no-controller", ""},
		{"bare pod that may go", changes{withBarePod, func(s *scene) { s.pod("bare").Annotations[safeToEvict] = "true" }}, "", "bare:evict+gap " + evicted},
		{"finished pod", changes{withBarePod, func(s *scene) { s.pod("bare").Status.Phase = corev1.PodFailed }}, "", evicted},
		{"mirror pod", changes{withBarePod, func(s *scene) { s.pod("bare").Annotations[corev1.MirrorPodAnnotationKey] = "x" }}, "", evicted},
		{"protected daemon", changes{func(s *scene) {
			s.addPod("logs", "victim", 2200, ownedByKind("apps/v1", "DaemonSet", "logs")).Annotations[safeToEvict] = "false"
		}}, "", evicted},
		{"Longhorn's instance manager", changes{withBarePod, func(s *scene) {
			s.pod("bare").Labels = map[string]string{"longhorn.io/component": "instance-manager", "app": "manager"}
			s.addBudget("manager", "manager", 1, 1)
		}}, "", evicted},
		{"controller is gone", changes{func(s *scene) { s.ReplicaSets = nil }}, "no-controller", ""},
		{"controllers were not read", changes{func(s *scene) { s.ReplicaSets, s.Absent = nil, []string{"ReplicaSet"} }}, "", evicted},
		{"young Job", changes{withJob(time.Minute)}, "", evicted},
		{"long Job", changes{withJob(6 * time.Minute)}, "long-job", ""},
		{"workflow step", changes{func(s *scene) {
			s.addPod("step", "victim", 100, ownedByKind("argoproj.io/v1alpha1", "Workflow", "etl")).Spec.RestartPolicy = corev1.RestartPolicyNever
		}}, "long-job", ""},
		{"emptyDir", changes{emptyDir("data", "")}, "empty-dir", ""},
		{"emptyDir in memory", changes{emptyDir("data", corev1.StorageMediumMemory)}, "", evicted},
		{"scratch volumes", changes{emptyDir("istio-data", ""), emptyDir("tmp-dir", "")}, "", evicted},
		{"all emptyDirs may go", changes{emptyDir("data", ""), func(s *scene) { s.policy.DeleteEmptyDirData = true }}, "", evicted},
		{"listed volumes", changes{emptyDir("data", ""), hostPath(false), annotatePod(safeToEvict+"-local-volumes", "data,host")}, "", evicted},
		{"an unlisted volume", changes{emptyDir("data", ""), hostPath(false), annotatePod(safeToEvict+"-local-volumes", "data")}, "host-data", ""},
		{"read-only hostPath", changes{hostPath(true)}, "", evicted},
		{"tolerates the cordon", changes{toleratingAll}, "returns-to-node", ""},
		{"names its node", changes{func(s *scene) { s.ReplicaSets[0].Spec.Template.Spec.NodeName = "victim" }}, "unmodelled", ""},
		{"unknown scheduler", changes{func(s *scene) { s.pod("web-0").Spec.SchedulerName = "volcano" }}, "unmodelled", ""},
		{"terminating", changes{withBarePod, func(s *scene) { s.pod("bare").DeletionTimestamp = new(ago(time.Second)) }}, "", evicted},
		{"terminating for ever", changes{withBarePod, func(s *scene) { s.pod("bare").DeletionTimestamp = new(ago(time.Hour)) }}, "stuck-terminating", ""},
		{"quota is full", changes{func(s *scene) { s.addQuota("requests.cpu", "1", "1") }}, "", evicted},
		{"quota is exceeded", changes{func(s *scene) { s.addQuota("requests.cpu", "2", "1") }}, "quota", ""},

		{"budget allows one", changes{budget(2, 1)}, "", evicted},
		{"two pods share a budget", changes{func(s *scene) { s.pod("web-1").Spec.NodeName = "victim" }, budget(2, 1)}, "", evicted + " web-1:evict"},
		{"budget never allows", changes{budget(2, 2)}, "", "web-0:surge"},
		{"budget never allows, no surge", changes{budget(2, 2), surge(SurgeOff)}, "budget", ""},
		{"budget wants more than there is", changes{budget(2, 3)}, "budget", ""},
		{"budget is spent", changes{budget(1, 1), sick("web-1")}, "budget", ""},
		{"no mark overrides a budget", changes{budget(2, 3), annotatePod(safeToEvict, "true"), annotatePod(cluster.AnnotationAllowGap, "true")}, "budget", ""},
		{"budget is stale", changes{func(s *scene) { s.addBudget("web", "web", 2, 1).Generation = 2 }}, "budget", ""},
		{"two budgets", changes{budget(2, 1), func(s *scene) { s.addBudget("all", "", 2, 1).Spec.Selector = &metav1.LabelSelector{} }}, "budget-overlap", ""},
		{"a null selector", changes{budget(2, 1), func(s *scene) { s.addBudget("none", "", 0, 1).Spec.Selector = nil }}, "", evicted},
		{"unready, budget is met", changes{budget(1, 1), sick("web-0")}, "", evicted},
		{"unready, budget is not met", changes{budget(1, 2), sick("web-0")}, "budget", ""},
		{"unready, always allowed", changes{sick("web-0"), func(s *scene) {
			s.addBudget("web", "web", 1, 2).Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}}, "", evicted},

		{"the other replica is down", changes{sick("web-1")}, "", "web-0:surge"},
		{"degraded", changes{oneOfThreeSick}, "", "api-0:surge " + evicted},
		{"degraded, no surge", changes{oneOfThreeSick, surge(SurgeOff)}, "workload-degraded", ""},
		{"degraded within its own limit", changes{oneOfThreeSick, func(s *scene) {
			s.Deployments[1].Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(2))}
		}}, "", "api-0:evict " + evicted},
		{"always surge", changes{surge(SurgeAlways), func(s *scene) { s.addStatefulSet("db", "victim", "n1") }}, "", "db-0:evict web-0:surge"},
		{"StatefulSet of one", changes{func(s *scene) { s.addStatefulSet("db", "victim") }}, "gap", ""},
		{"StatefulSet waits for an earlier pod", changes{func(s *scene) {
			s.addStatefulSet("db", "n1", "n2", "victim")
			s.addBudget("db", "db", 2, 1)
		}, sick("db-0")}, "workload-degraded", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := victimScene()
			for _, change := range c.changes {
				change(s)
			}
			s.checkSaved(t)
			plan := s.choose()
			checkVictim(t, "codes", plan, c.codes)
			expect(t, "moves", moves(plan), c.moves)
		})
	}
}

func TestYoungJobIsListed(t *testing.T) {
	s := victimScene()
	withJob(time.Minute)(s)
	expect(t, "jobs", strings.Join(s.choose().Actions[0].Jobs, " "), "shop/task")
}

func withClaim(mode corev1.PersistentVolumeAccessMode) func(*scene) {
	return func(s *scene) {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: objectMeta("shop", "data")}
		claim.Annotations["pv.kubernetes.io/bind-completed"] = "yes"
		claim.Spec = corev1.PersistentVolumeClaimSpec{VolumeName: "disk", AccessModes: []corev1.PersistentVolumeAccessMode{mode}}
		claim.Status.Phase = corev1.ClaimBound
		s.Claims, s.Volumes = append(s.Claims, claim), append(s.Volumes, &corev1.PersistentVolume{ObjectMeta: objectMeta("", "disk")})
		withVolume("data", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}, false)(s)
	}
}

func recreating(s *scene) {
	s.Deployments[0].Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
}

func singleScene() *scene {
	s := newScene("victim", "n1")
	s.addDeployment("web", 500, "victim")
	s.policy.Nodes = []string{"victim"}
	return s
}

func TestSingleReplicaSurges(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"plain":           func(*scene) {},
		"behind a budget": func(s *scene) { s.addBudget("web", "web", 1, 1) },
		"paused":          func(s *scene) { s.Deployments[0].Spec.Paused, s.Deployments[0].Status.UpdatedReplicas = true, 0 },
		"shared disk":     withClaim(corev1.ReadWriteMany),
		"room in quota":   func(s *scene) { s.addQuota("requests.cpu", "500m", "1") },
		"gap allowed":     annotatePod(cluster.AnnotationAllowGap, "true"),
		"another's quota": func(s *scene) {
			s.addQuota("pods", "1", "1").Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := singleScene()
			change(s)
			s.checkSaved(t)
			expect(t, "moves", moves(s.choose()), "web-0:surge")
		})
	}
}

func TestSurgeObstacles(t *testing.T) {
	hash := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "5d9c"}
	for cause, change := range map[string]func(*scene){
		"--surge is off": func(s *scene) { s.policy.Surge = SurgeOff },
		"Recreate":       recreating,
		"maxSurge": func(s *scene) {
			s.Deployments[0].Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
		},
		"rollout":    func(s *scene) { s.Deployments[0].Status.UpdatedReplicas = 0 },
		"one writer": withClaim(corev1.ReadWriteOnce),
		"Rollout": func(s *scene) {
			s.ReplicaSets[0].OwnerReferences = ownedByKind("argoproj.io/v1alpha1", "Rollout", "web")
		},
		"no pods": func(s *scene) { s.addQuota("pods", "1", "1") },
		"middle of a rollout": func(s *scene) {
			next := s.ReplicaSets[0].DeepCopy()
			next.Name = "web-next"
			s.ReplicaSets, s.Deployments[0].Spec.Paused = append(s.ReplicaSets, next), true
		},
		"Service shop/pinned": func(s *scene) {
			s.Services = append(s.Services, &corev1.Service{ObjectMeta: objectMeta("shop", "pinned"), Spec: corev1.ServiceSpec{Selector: hash}})
		},
		"NetworkPolicy data/peers": func(s *scene) {
			policy := &networkingv1.NetworkPolicy{ObjectMeta: objectMeta("data", "peers")}
			policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
				{NamespaceSelector: &metav1.LabelSelector{}, PodSelector: &metav1.LabelSelector{MatchLabels: hash}},
			}}}
			s.NetworkPolicies = append(s.NetworkPolicies, policy)
		},
		"anti-affinity": func(s *scene) {
			s.pod("web-0").Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
				}},
			}}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := singleScene()
			change(s)
			s.checkSaved(t)
			plan := s.choose()
			checkVictim(t, "codes", plan, "gap")
			if i := slices.IndexFunc(plan.Kept, func(k Kept) bool { return k.Node == "victim" }); i >= 0 {
				if message := plan.Kept[i].Blockers[0].Message; !strings.Contains(message, cause) {
					t.Errorf("the message does not name the cause: %s", message)
				}
			}
			s.pod("web-0").Annotations[cluster.AnnotationAllowGap] = "true"
			expect(t, "with a gap allowed", moves(s.choose()), "web-0:evict+gap")
		})
	}
}

func TestWhoMayTakeAGap(t *testing.T) {
	preemptibleFor := func(age time.Duration) func(*scene) {
		return func(s *scene) { s.vm("victim").Capacity, s.vm("victim").Started = cluster.Preemptible, now.Add(-age) }
	}
	for name, c := range map[string]struct {
		change func(*scene)
		moves  string
	}{
		"annotated workload":     {func(s *scene) { s.Deployments[0].Annotations[cluster.AnnotationAllowGap] = "true" }, "web-0:evict+gap"},
		"annotation taken back":  {func(s *scene) { s.ReplicaSets[0].Annotations[cluster.AnnotationAllowGap] = "true" }, ""},
		"VM about to expire":     {preemptibleFor(23 * time.Hour), "web-0:evict+gap"},
		"VM with hours to spare": {preemptibleFor(13 * time.Hour), ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := singleScene()
			recreating(s)
			c.change(s)
			s.checkSaved(t)
			expect(t, "moves", moves(s.choose()), c.moves)
		})
	}
}

func TestQuotaHoldsAllExtraPodsOfANode(t *testing.T) {
	s := newScene("victim", "n1")
	s.addDeployment("api", 100, "victim", "n1")
	s.addDeployment("web", 100, "victim")
	s.addQuota("pods", "3", "4")
	s.policy.Surge = SurgeAlways
	expect(t, "the pod that must surge comes first", moves(s.named(cluster.Drain, "victim")), "api-0:evict web-0:surge")
	s.addDeployment("mail", 100, "victim")
	checkVictim(t, "two must surge", s.named(cluster.Drain, "victim"), "gap")
}
