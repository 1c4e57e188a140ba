package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// relations indexes what ties pods to one another.
type relations struct {
	namespaces map[string]labels.Set
	byLabel    map[label][]*class
	sets       map[string]*podSet
	topologies map[string]*topology
	domains    map[spreadKey]*spreadDomains
	ports      map[int32][]portUser
	// perNode has a domain for each node, and whole has one for all.
	perNode, whole *topology
}

type label struct{ key, value string }

// topology divides nodes into domains by the value of one label.
type topology struct {
	// domains is -1 for a node without the label.
	domains []int32
	count   int
}

// selector picks pods by namespace and labels.
type selector struct {
	key        string
	namespaces []string
	// byNamespace picks further namespaces, and may be nil.
	byNamespace labels.Selector
	// unknownMatches is for a namespace whose labels the snapshot lacks.
	unknownMatches bool
	labels         labels.Selector
}

// podSet is the pods that match all of some selectors.
type podSet struct {
	selectors []selector
	classes   []*class
	pods      []podID
}

// repeller is one anti-affinity term, and all the pods that carry it.
type repeller struct {
	topology *topology
	owners   []podID
}

func (m *Model) indexRelations() {
	r := &m.relations
	*r = relations{
		namespaces: map[string]labels.Set{}, sets: map[string]*podSet{}, topologies: map[string]*topology{},
		domains: map[spreadKey]*spreadDomains{}, ports: map[int32][]portUser{},
		perNode: &topology{domains: make([]int32, len(m.nodes))}, whole: &topology{domains: make([]int32, len(m.nodes))},
	}
	for i := range m.nodes {
		r.perNode.domains[i] = int32(i)
	}
	for _, namespace := range m.snapshot.Namespaces {
		r.namespaces[namespace.Name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	}
	type termKey struct {
		set      *podSet
		topology *topology
	}
	repellers := map[termKey]*repeller{}
	for _, c := range m.classes {
		for _, port := range hostPorts(&c.sample.Spec) {
			r.ports[port.HostPort] = append(r.ports[port.HostPort], portUser{port, c})
		}
		for _, term := range antiAffinityTerms(c.sample) {
			key := termKey{m.podSet(termSelector(c.sample, term, true)), m.topology(term.TopologyKey)}
			shared := cached(repellers, key, func() *repeller {
				made := &repeller{topology: key.topology}
				for _, target := range key.set.classes {
					target.repellers = append(target.repellers, made)
				}
				return made
			})
			shared.owners = append(shared.owners, c.pods...)
		}
	}
	for _, shared := range repellers {
		slices.Sort(shared.owners)
		shared.owners = slices.Compact(shared.owners)
	}
}

func (m *Model) topology(key string) *topology {
	return cached(m.relations.topologies, key, func() *topology {
		t := &topology{domains: make([]int32, len(m.nodes))}
		ids := map[string]int32{}
		for i := range m.nodes {
			t.domains[i] = -1
			if value, labelled := m.nodes[i].Labels[key]; labelled {
				t.domains[i] = cached(ids, value, func() int32 { return int32(len(ids)) })
			}
		}
		t.count = len(ids)
		return t
	})
}

func (m *Model) podSet(selectors ...selector) *podSet {
	var key strings.Builder
	for _, s := range selectors {
		key.WriteString(s.key)
	}
	return cached(m.relations.sets, key.String(), func() *podSet {
		set := &podSet{selectors: selectors}
		for _, c := range m.likelyClasses(selectors[0].labels) {
			if m.matches(set, c.sample.Namespace, c.sample.Labels) {
				set.classes = append(set.classes, c)
				set.pods = append(set.pods, c.pods...)
			}
		}
		slices.Sort(set.pods)
		return set
	})
}

// likelyClasses narrows the search to the selector's rarest required label.
func (m *Model) likelyClasses(s labels.Selector) []*class {
	r := &m.relations
	if r.byLabel == nil {
		r.byLabel = make(map[label][]*class, len(m.classes))
		for _, c := range m.classes {
			for key, value := range c.sample.Labels {
				r.byLabel[label{key, value}] = append(r.byLabel[label{key, value}], c)
			}
		}
	}
	requirements, selectable := s.Requirements()
	if !selectable {
		return nil
	}
	fewest := m.classes
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		var found []*class
		for _, value := range requirement.Values().List() {
			if classes := r.byLabel[label{requirement.Key(), value}]; found == nil {
				found = slices.Clip(classes)
			} else {
				found = append(found, classes...)
			}
		}
		if len(found) < len(fewest) {
			fewest = found
		}
	}
	return fewest
}

func (m *Model) matches(set *podSet, namespace string, podLabels labels.Set) bool {
	for i := range set.selectors {
		if s := &set.selectors[i]; !m.inNamespaces(s, namespace) || !s.labels.Matches(podLabels) {
			return false
		}
	}
	return true
}

func (m *Model) inNamespaces(s *selector, namespace string) bool {
	if listed := slices.Contains(s.namespaces, namespace); listed || s.byNamespace == nil {
		return listed
	}
	if known, found := m.relations.namespaces[namespace]; found {
		return s.byNamespace.Matches(known)
	}
	return s.unknownMatches || s.byNamespace.Matches(labels.Set{corev1.LabelMetadataName: namespace})
}

func termSelector(owner *corev1.Pod, term corev1.PodAffinityTerm, repels bool) selector {
	s := selector{namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		s.byNamespace, s.unknownMatches = parseSelector(term.NamespaceSelector), repels
	} else if len(term.Namespaces) == 0 {
		s.namespaces = []string{owner.Namespace}
	}
	merged := withLabelKeys(term.LabelSelector, owner, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
	merged = withLabelKeys(merged, owner, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	s.labels = parseSelector(merged)
	s.key = contentKey(s.namespaces, term.NamespaceSelector, s.unknownMatches, merged)
	return s
}

// withLabelKeys does what the API server does to a new pod. Doing it again to
// a stored pod changes nothing, and older servers leave it to the scheduler.
func withLabelKeys(s *metav1.LabelSelector, owner *corev1.Pod, keys []string, operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
	if s == nil || len(keys) == 0 {
		return s
	}
	s = s.DeepCopy()
	for _, key := range keys {
		if value, labelled := owner.Labels[key]; labelled {
			s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
	return s
}

// parseSelector matches nothing for a selector that the API server would refuse.
func parseSelector(s *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func affinityTerms(p *corev1.Pod) []corev1.PodAffinityTerm {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	return p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func antiAffinityTerms(p *corev1.Pod) []corev1.PodAffinityTerm {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
