package synthetic

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shapes are the kinds of cluster that Generate makes:
//   - plain has about 30 small pods a node, which ask only for resources;
//   - mixed adds anti-affinity, zone spread, selectors, a taint, budgets and disks;
//   - tight has about ten large pods a node, heavy in either CPU or memory.
var Shapes = []string{"plain", "mixed", "tight"}

var zones = []string{"europe-west4-a", "europe-west4-b", "europe-west4-c"}

// machines have what GKE leaves allocatable of 4, 8 and 16 cores.
var machines = []struct {
	pool        string
	cpu, memory int
	// share is in fifths of the nodes.
	share int
}{{"batch", 3920, 13622, 2}, {"general", 7910, 29023, 2}, {"big", 15890, 59824, 1}}

var batchTaint = corev1.Taint{Key: "workload", Value: "batch", Effect: corev1.TaintEffectNoSchedule}

// vacancy is what a node may still be given before it is as full as it is meant to be.
type vacancy struct {
	name, pool, zone  string
	cpu, memory, pods int
	// misses counts the pods that were too large for it.
	misses int
}

type generator struct {
	Cluster
	*rand.Rand
	shape     string
	vacancies []*vacancy
}

// Generate makes a cluster of one of the Shapes. Each node is first given a
// level to fill to, and workloads are then dealt out until all are there.
func Generate(shape string, nodes int, seed uint64) (*Cluster, error) {
	if !slices.Contains(Shapes, shape) {
		return nil, fmt.Errorf("shape %q is none of %v", shape, Shapes)
	}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(nodes))), shape: shape}
	g.addNodes(nodes)
	g.AddNamespace("kube-system", nil)
	g.AddDaemonSet(Template("kube-system", "log-agent", Size(100, 200)))
	g.AddDaemonSet(Template("kube-system", "node-exporter", Size(50, 100)))
	const teams = 8
	for team := range teams {
		g.AddNamespace(fmt.Sprint("team-", team), nil)
	}
	for i := 0; len(g.vacancies) > 0; i++ {
		g.addWorkload(fmt.Sprint("team-", g.IntN(teams)), fmt.Sprintf("service-%05d", i))
	}
	return &g.Cluster, nil
}

func (g *generator) addNodes(count int) {
	lowest, highest := 0.16, 0.92
	if g.shape == "tight" {
		lowest, highest = 0.5, 0.98
	}
	for len(g.Nodes) < count {
		for _, machine := range machines {
			for range min(machine.share, count-len(g.Nodes)) {
				i := len(g.Nodes)
				v := &vacancy{name: fmt.Sprintf("node-%05d", i), pool: machine.pool, zone: zones[i%len(zones)], pods: 108}
				node := g.AddNode(v.name, v.pool, v.zone, Size(machine.cpu, machine.memory))
				if g.shape == "mixed" && v.pool == batchTaint.Value {
					node.Spec.Taints = []corev1.Taint{batchTaint}
				}
				level := lowest + g.Float64()*(highest-lowest)
				v.cpu, v.memory = int(level*float64(machine.cpu-150)), int(level*float64(machine.memory-300))
				if g.shape != "tight" {
					v.memory = machine.memory - 300
				}
				g.vacancies = append(g.vacancies, v)
			}
		}
	}
}

func (g *generator) podSize() (cpu, memory int) {
	if g.shape != "tight" {
		cpu = []int{20, 30, 50, 50, 50, 80, 100, 100, 100, 150, 200, 250, 300, 500, 1000}[min(g.IntN(15), g.IntN(30))]
		return cpu, cpu * (1 + g.IntN(6))
	}
	if g.IntN(2) == 0 {
		cpu = 10 * (45 + g.IntN(110))
		return cpu, cpu * 4 / 5
	}
	memory = 64 * (30 + g.IntN(65))
	return memory / 15, memory
}

// workload is what decides where a workload's pods may be dealt.
type workload struct {
	cpu, memory, replicas   int
	pool                    string
	apart, spread, stateful bool
}

func (g *generator) addWorkload(namespace, name string) {
	w := workload{replicas: 2 + min(g.IntN(49), g.IntN(49), g.IntN(49))}
	w.cpu, w.memory = g.podSize()
	template := Template(namespace, name, Size(w.cpu, w.memory))
	if g.shape == "mixed" {
		g.constrain(&w, template)
	}
	homes := g.deal(&w)
	names := make([]string, len(homes))
	for i, home := range homes {
		names[i] = home.name
	}
	switch {
	case len(homes) == 0:
		return
	case w.stateful:
		for i, pod := range g.AddStatefulSet(template, names) {
			g.AddDisk(namespace, "data-"+pod.Name, corev1.ReadWriteOnce, In(corev1.LabelTopologyZone, homes[i].zone))
			Mount(&pod.Spec, "data-"+pod.Name)
		}
	default:
		g.AddDeployment(template, names)
	}
	if g.shape == "mixed" && (w.stateful || g.IntN(4) == 0) {
		g.AddBudget(template, len(homes))
	}
}

func (g *generator) constrain(w *workload, template *corev1.PodTemplateSpec) {
	spec, own := &template.Spec, App(template.Name)
	w.stateful = g.IntN(40) == 0
	w.apart, w.spread = w.stateful || g.IntN(100) < 15, !w.stateful && g.IntN(100) < 15
	if pool := g.vacancies[g.IntN(len(g.vacancies))].pool; pool == batchTaint.Value && g.IntN(2) == 0 || g.IntN(10) == 0 {
		w.pool, spec.NodeSelector = pool, map[string]string{LabelPool: pool}
	}
	if w.pool == batchTaint.Value {
		spec.Tolerations = []corev1.Toleration{{Key: batchTaint.Key, Value: batchTaint.Value}}
	}
	if w.apart {
		w.replicas = min(w.replicas, max(3, len(g.Nodes)/10))
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: own, TopologyKey: corev1.LabelHostname}},
		}}
	}
	if w.stateful {
		w.replicas = 3
	}
	if w.spread {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{LabelSelector: own, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule},
		}
	}
}

// deal finds nodes for as many replicas as it can, or for none if that is not two.
func (g *generator) deal(w *workload) (homes []*vacancy) {
	const tries, missesUntilFull = 30, 12
	firstZone := g.IntN(len(zones))
	for failed := 0; len(homes) < w.replicas && failed < tries && len(g.vacancies) > 0; failed++ {
		at := g.IntN(len(g.vacancies))
		v := g.vacancies[at]
		tainted := g.shape == "mixed" && v.pool == batchTaint.Value
		switch {
		case (w.pool != "" || tainted) && w.pool != v.pool:
		case w.spread && v.zone != zones[(firstZone+len(homes))%len(zones)], w.apart && slices.Contains(homes, v):
		case v.cpu < w.cpu || v.memory < w.memory || v.pods == 0:
			if v.misses++; v.misses == missesUntilFull {
				g.vacancies = slices.Delete(g.vacancies, at, at+1)
			}
		default:
			v.cpu, v.memory, v.pods = v.cpu-w.cpu, v.memory-w.memory, v.pods-1
			homes, failed = append(homes, v), 0
		}
	}
	if len(homes) < 2 {
		return nil
	}
	return homes
}
