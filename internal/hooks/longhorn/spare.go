package longhorn

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// spares finds new homes for the replicas of one node by the hard rules of
// Longhorn's scheduler, and spends each disk's room once.
type spares struct {
	*storage
	leaving string
	spent   map[[2]string]usage
}

type usage struct{ scheduled, written float64 }

// find reserves a disk for one more replica of the volume. If there is none it
// says why, counted by cause. Homes has the nodes of the volume's other replicas.
func (s *spares) find(v *volume, homes []string) (home, whyNot string) {
	causes := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if name == s.leaving {
			continue
		}
		cause := s.unfit(s.nodes[name], v, homes)
		if cause == "" {
			if s.reserve(s.nodes[name], v) {
				return name, ""
			}
			cause = "without a fitting disk that has room"
		}
		causes[cause]++
	}
	var counted []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		counted = append(counted, fmt.Sprintf("%d %s", causes[cause], cause))
	}
	if len(counted) == 0 {
		return "", "there is no other node"
	}
	return "", strings.Join(counted, ", ")
}

func (s *spares) unfit(n *node, v *volume, homes []string) string {
	sameZone := func(home string) bool { return s.nodes[home] != nil && s.nodes[home].Status.Zone == n.Status.Zone }
	switch {
	case !n.up() || !n.Spec.open() || n.Status.Conditions.deny("Schedulable"):
		return "down, cordoned or closed to replicas"
	case !s.tagged(n.Spec.Tags, v.Spec.NodeSelector, "allow-empty-node-selector-volume"):
		return "with other tags"
	case slices.Contains(homes, n.Name) && !s.allows(v.Spec.ReplicaSoftAntiAffinity, "replica-soft-anti-affinity", false):
		return "with a replica already"
	case slices.ContainsFunc(homes, sameZone) && !s.allows(v.Spec.ReplicaZoneSoftAntiAffinity, "replica-zone-soft-anti-affinity", true):
		return "in a zone with a replica"
	}
	return ""
}

func (s *spares) reserve(n *node, v *volume) bool {
	for _, name := range slices.Sorted(maps.Keys(n.Spec.Disks)) {
		disk, status, key := n.Spec.Disks[name], n.Status.DiskStatus[name], [2]string{n.Name, name}
		want := usage{s.spent[key].scheduled + v.size(), s.spent[key].written + v.Status.ActualSize}
		if disk.open() && !status.Conditions.deny("Schedulable") &&
			s.tagged(disk.Tags, v.Spec.DiskSelector, "allow-empty-disk-selector-volume") &&
			status.StorageScheduled+want.scheduled <= (status.StorageMaximum-disk.StorageReserved)*s.share("storage-over-provisioning-percentage", 100) &&
			status.StorageAvailable-want.written > status.StorageMaximum*s.share("storage-minimal-available-percentage", 25) {
			s.spent[key] = want
			return true
		}
	}
	return false
}

func (s *spares) tagged(tags, selector []string, emptySetting string) bool {
	if len(selector) == 0 {
		return len(tags) == 0 || s.allows("", emptySetting, true)
	}
	return !slices.ContainsFunc(selector, func(tag string) bool { return !slices.Contains(tags, tag) })
}
