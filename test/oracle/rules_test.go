package oracle

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

func (s *scenario) varyResources(spec *corev1.PodSpec) {
	always := corev1.ContainerRestartPolicyAlways
	for _, name := range []string{"sidecar", "setup", "second-sidecar"} {
		if s.chance(10) {
			container := synthetic.Container(name, s.size())
			if name != "setup" {
				container.RestartPolicy = &always
			}
			container.Ports = s.ports()
			spec.InitContainers = append(spec.InitContainers, container)
		}
	}
	main := &spec.Containers[0]
	main.Ports = s.ports()
	switch {
	case s.chance(15):
		name := pick[corev1.ResourceName](s, gpu, corev1.ResourceEphemeralStorage, hugePages)
		amount := *resource.NewQuantity(unitOf(name), resource.BinarySI)
		main.Resources.Requests[name], main.Resources.Limits = amount, corev1.ResourceList{name: amount}
	case s.chance(8) && len(spec.InitContainers) == 0:
		spec.Resources = &corev1.ResourceRequirements{Requests: synthetic.Size(pick(s, 1500, 2500), 3072)}
	}
	if s.chance(8) {
		spec.Overhead = synthetic.Size(250, 256)
	}
	if s.chance(5) {
		disk := &corev1.ISCSIVolumeSource{TargetPortal: "127.0.0.1", IQN: "iqn.2026-01.example.oracle:disk", ReadOnly: s.chance(50)}
		spec.Volumes = []corev1.Volume{{Name: "inline", VolumeSource: corev1.VolumeSource{ISCSI: disk}}}
	}
}

func (s *scenario) ports() []corev1.ContainerPort {
	if !s.chance(12) {
		return nil
	}
	return []corev1.ContainerPort{{
		ContainerPort: 80, HostPort: pick[int32](s, 80, 80, 443), HostIP: pick(s, "", "", "127.0.0.1", "127.0.0.2"),
		Protocol: pick(s, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
	}}
}

func (s *scenario) varyNodeRules(spec *corev1.PodSpec) {
	if s.chance(10) {
		spec.NodeSelector["disk"] = pick(s, "ssd", "ssd", "hdd")
	}
	if s.chance(35) {
		spec.Tolerations = append(spec.Tolerations, pick(s,
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: "x"},
			corev1.Toleration{Key: "dedicated", Value: "y", Effect: corev1.TaintEffectNoSchedule}))
	}
	affinity := &corev1.NodeAffinity{}
	if s.chance(18) {
		terms := []corev1.NodeSelectorTerm{s.nodeTerm(), s.nodeTerm()}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms[:1+s.IntN(2)]}
	}
	if s.chance(12) {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 50, Preference: s.nodeTerm()}}
	}
	spec.Affinity.NodeAffinity = affinity
}

func (s *scenario) nodeTerm() corev1.NodeSelectorTerm {
	if s.chance(15) {
		operator := pick(s, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		return corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: operator, Values: []string{pick(s, s.Nodes...).Name}},
		}}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{pick(s,
		corev1.NodeSelectorRequirement{Key: s.own("zone"), Operator: corev1.NodeSelectorOpIn, Values: []string{"a", "b"}},
		corev1.NodeSelectorRequirement{Key: s.own("zone"), Operator: corev1.NodeSelectorOpNotIn, Values: []string{s.zone()}},
		corev1.NodeSelectorRequirement{Key: s.own("zone"), Operator: corev1.NodeSelectorOpExists},
		corev1.NodeSelectorRequirement{Key: "spot", Operator: corev1.NodeSelectorOpDoesNotExist},
		corev1.NodeSelectorRequirement{Key: "generation", Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
		corev1.NodeSelectorRequirement{Key: "generation", Operator: corev1.NodeSelectorOpLt, Values: []string{"3"}},
	)}}
}

func (s *scenario) varyPodRules(t *corev1.PodTemplateSpec) {
	terms := func() []corev1.PodAffinityTerm {
		return []corev1.PodAffinityTerm{s.podTerm(t), s.podTerm(t)}[:pick(s, 1, 1, 1, 2)]
	}
	anti := &corev1.PodAntiAffinity{}
	if s.chance(22) {
		anti.RequiredDuringSchedulingIgnoredDuringExecution = terms()
	}
	if s.chance(10) {
		anti.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: s.podTerm(t)}}
	}
	t.Spec.Affinity.PodAntiAffinity = anti
	if s.chance(12) {
		t.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms()}
	}
	for _, key := range []string{s.own("zone"), s.own("host")} {
		if s.chance(16) {
			t.Spec.TopologySpreadConstraints = append(t.Spec.TopologySpreadConstraints, s.spread(t, key))
		}
	}
}

func (s *scenario) podSelector(t *corev1.PodTemplateSpec) *metav1.LabelSelector {
	switch roll := s.IntN(100); {
	case roll < 55:
		return synthetic.App(t.Name)
	case roll < 75:
		return synthetic.App(pick(s, s.apps...))
	case roll < 85:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"tier": s.own("front")}}
	case roll < 97:
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: slices.Compact([]string{t.Name, pick(s, s.apps...)})},
		}}
	}
	return nil
}

func (s *scenario) podTerm(t *corev1.PodTemplateSpec) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{LabelSelector: s.podSelector(t), TopologyKey: pick(s, corev1.LabelHostname, s.own("host"), s.own("zone"))}
	switch s.IntN(8) {
	case 0:
		term.Namespaces = []string{s.namespace()}
	case 1:
		term.NamespaceSelector = &metav1.LabelSelector{}
	case 2:
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": s.namespace()}}
	}
	if term.LabelSelector != nil && s.chance(20) {
		term.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	if term.LabelSelector != nil && term.LabelSelector.MatchLabels["tier"] == "" && s.chance(8) {
		term.MismatchLabelKeys = []string{"tier"}
	}
	return term
}

func (s *scenario) spread(t *corev1.PodTemplateSpec, key string) corev1.TopologySpreadConstraint {
	honor, ignore := corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	constraint := corev1.TopologySpreadConstraint{
		LabelSelector: s.podSelector(t), TopologyKey: key, MaxSkew: pick[int32](s, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule,
		NodeAffinityPolicy: pick(s, nil, &honor, &ignore), NodeTaintsPolicy: pick(s, nil, &honor, &ignore),
	}
	switch s.IntN(10) {
	case 0:
		constraint.WhenUnsatisfiable = corev1.ScheduleAnyway
	case 1, 2:
		constraint.MinDomains = new(int32(2 + s.IntN(3)))
	case 3:
		constraint.LabelSelector = &metav1.LabelSelector{}
	}
	if constraint.LabelSelector != nil && s.chance(25) {
		constraint.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	return constraint
}

func (s *scenario) addDisk(pod *corev1.Pod) {
	name, mode := pod.Name+"-data", pick(s, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	switch s.IntN(5) {
	case 0:
		s.AddDisk(pod.Namespace, name, mode, synthetic.In(corev1.LabelTopologyZone, s.zone()), synthetic.In("disk", "hdd"))
	case 1:
		key := pick(s, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)
		s.AddDisk(pod.Namespace, name, mode).Labels = map[string]string{key: s.zone() + "__" + s.zone()}
	case 2:
		s.AddDisk(pod.Namespace, name, mode).Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
			GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: name},
		}
	default:
		s.AddDisk(pod.Namespace, name, mode)
	}
	synthetic.Mount(&pod.Spec, name)
}
