package prices

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// wantsOf lists, sorted, the kinds of the nodes and of the VMs that the pools would add.
func wantsOf(snapshot *cluster.Snapshot) []Want {
	zones := map[Kind]string{}
	add := func(machineType string, capacity cluster.Capacity, zone string) {
		if region := regionPattern.FindString(zone); machineType != "" && capacity != "" && region != "" {
			zones[Kind{machineType, capacity, region}] = zone
		}
	}
	known := map[string]bool{}
	for _, pool := range snapshot.Facts.Cloud.Pools {
		for _, group := range pool.Groups {
			for _, zone := range group.Zones {
				add(pool.MachineType, pool.Capacity, zone)
			}
			for _, vm := range group.VMs {
				add(vm.MachineType, vm.Capacity, vm.Zone)
				known[vm.ProviderID] = true
			}
		}
	}
	for _, node := range snapshot.Nodes {
		if !known[node.Spec.ProviderID] && cluster.ProviderOf(node) == snapshot.Facts.Cloud.Provider {
			add(cluster.MachineTypeOf(node), cluster.CapacityOf(node), cluster.ZoneOf(node))
		}
	}
	var wants []Want
	for kind, zone := range zones {
		wants = append(wants, Want{kind, zone})
	}
	slices.SortFunc(wants, func(a, b Want) int {
		return cmp.Or(cmp.Compare(a.MachineType, b.MachineType), cmp.Compare(a.Capacity, b.Capacity), cmp.Compare(a.Region, b.Region))
	})
	return wants
}

// regionPattern is a zone up to its last digit: us-central1 of us-central1-a. An AWS Local Zone is priced as its own region.
var regionPattern = regexp.MustCompile(`^.*\d`)

// InUse keeps the prices of the machine types that the cluster has or could add, spelt as it spells
// them. The rest of a negotiated price list has no business in a snapshot.
func InUse(own []cluster.Price, snapshot *cluster.Snapshot) []cluster.Price {
	spelling := map[string]string{}
	for _, node := range snapshot.Nodes {
		spelling[strings.ToLower(cluster.MachineTypeOf(node))] = cluster.MachineTypeOf(node)
	}
	if snapshot.Facts.Cloud != nil {
		for _, want := range wantsOf(snapshot) {
			spelling[strings.ToLower(want.MachineType)] = want.MachineType
		}
	}
	var used []cluster.Price
	for _, price := range own {
		if price.MachineType = spelling[price.MachineType]; price.MachineType != "" {
			used = append(used, price)
		}
	}
	return used
}
