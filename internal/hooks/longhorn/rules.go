package longhorn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// each collects what the rule has against each volume on the node.
func (s *storage) each(nodeName string, rule func(*volume) string) string {
	const shown = 3
	var found []string
	for _, v := range s.held[nodeName] {
		if problem := rule(v); problem != "" {
			found = append(found, v.String()+" "+problem)
		}
	}
	if len(found) > shown {
		found = append(found[:shown], fmt.Sprintf("and %d more volumes", len(found)-shown))
	}
	return strings.Join(found, "; ")
}

// unwell names the node's volumes that are short of replicas.
func (s *storage) unwell(nodeName string) string {
	return s.each(nodeName, func(v *volume) string {
		if v.Status.Robustness == "degraded" || v.Status.Robustness == "faulted" {
			return "is " + v.Status.Robustness
		}
		return ""
	})
}

// immovable names the volumes whose data on the node cannot be rebuilt elsewhere.
func (s *storage) immovable(nodeName string) string {
	search := spares{s, nodeName, map[[2]string]usage{}}
	return s.each(nodeName, func(v *volume) string {
		if v.Spec.DataLocality == "strict-local" {
			return "is strict-local and cannot move: change its data locality"
		}
		homes := slices.Clone(v.shardNodes)
		for _, r := range v.replicas {
			if r.healthy() && r.Spec.NodeID != nodeName {
				homes = append(homes, r.Spec.NodeID)
			}
		}
		_, elsewhere := s.copies(v, nodeName)
		for range s.promised(v, nodeName) - elsewhere {
			home, whyNot := search.find(v, homes)
			if home == "" {
				return "has no node to rebuild its replica on (" + whyNot + "): add a storage node, or lower its replica count"
			}
			homes = append(homes, home)
		}
		return ""
	})
}

// promised is the count of healthy replicas that the volume must have without
// the node. A surplus from a rebuild under way is not part of it.
func (s *storage) promised(v *volume, nodeName string) int {
	here, elsewhere := s.copies(v, nodeName)
	return min(here+elsewhere, cmp.Or(v.Spec.NumberOfReplicas, here+elsewhere))
}

// stranded names the volumes that still count on a node that is down, from
// which Longhorn copies nothing.
func (s *storage) stranded(nodeName string) string {
	return s.each(nodeName, func(v *volume) string {
		switch _, elsewhere := s.copies(v, nodeName); {
		case slices.Contains(v.shardNodes, nodeName):
			return "has a shard on this node, which is down: let Longhorn replace it first"
		case elsewhere == 0:
			return "has no healthy replica on another node, and this one is down: bring it back, or delete the volume"
		case elsewhere < s.promised(v, nodeName):
			return "counts on a replica on this node, which is down: attach the volume, so that Longhorn rebuilds it"
		}
		return ""
	})
}

// lastCopies names the volumes that a restart of the node would take offline,
// or for which Longhorn would hold up the drain for ever.
func (s *storage) lastCopies(nodeName string) string {
	policy := cmp.Or(s.settings["node-drain-policy"], "block-if-contains-last-replica")
	return s.each(nodeName, func(v *volume) string {
		here, elsewhere := s.copies(v, nodeName)
		movedOnCordon := strings.HasPrefix(policy, "block-for-eviction") && v.Spec.DataLocality != "strict-local"
		mayRest := (policy == "allow-if-replica-is-stopped" || policy == "always-allow") && v.Status.State == "detached"
		if here == 0 || elsewhere > 0 || movedOnCordon || mayRest {
			return ""
		}
		return "has its only healthy replica on this node: give it a second"
	})
}

// remaining says what must still happen before the node's disks may be lost.
func (s *storage) remaining(nodeName string, promised map[string]int) string {
	if n := s.nodes[nodeName]; !n.up() {
		if problem := s.stranded(nodeName); problem != "" {
			return problem
		}
	} else {
		if problem := s.each(nodeName, func(*volume) string { return "is still on the node" }); problem != "" {
			return problem
		}
		for name, disk := range n.Status.DiskStatus {
			if len(disk.ScheduledReplica)+len(disk.ScheduledBackingImage) > 0 {
				return "disk " + name + " still holds replicas or backing images"
			}
		}
	}
	for name, count := range promised {
		v := s.volumes[name]
		if v == nil {
			continue
		}
		// Its owner may have lowered the replica count meanwhile.
		count = min(count, cmp.Or(v.Spec.NumberOfReplicas, count))
		if _, elsewhere := s.copies(v, nodeName); elsewhere < count {
			return fmt.Sprintf("%s has %d of its %d healthy replicas", v, elsewhere, count)
		}
		if len(v.shardNodes) > 0 && v.Status.Robustness == "degraded" {
			return v.String() + " is rebuilding a shard"
		}
	}
	return ""
}
