package gke

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers/internal/call"
	"github.com/node-optimizer/node-optimizer/providers/internal/guard"
)

// group is a managed instance group as it was read.
type group struct {
	cluster.Group
	resource
	stable   bool
	baseName string
	// members is by VM name.
	members map[string]*compute.ManagedInstance
}

func (p *provider) readGroup(ctx context.Context, id string) (*group, error) {
	at, err := parseGroup(id)
	if err != nil {
		return nil, err
	}
	manager, err := call.Read(ctx, p.caller, getGroups, func(ctx context.Context) (*compute.InstanceGroupManager, error) {
		return p.compute.InstanceGroupManagers.Get(at.project, at.zone, at.name).Context(ctx).Do()
	})
	if err != nil {
		return nil, err
	}
	g := &group{
		Group:    cluster.Group{ID: at.groupID(), Zones: []string{at.zone}, Size: int(manager.TargetSize)},
		resource: at, stable: manager.Status != nil && manager.Status.IsStable, baseName: manager.BaseInstanceName,
	}
	if g.members, err = p.members(ctx, at); err != nil {
		return nil, err
	}
	instances, err := p.instances(ctx, at, g.baseName)
	if err != nil {
		return nil, err
	}
	for name, member := range g.members {
		vm := vmOf(member, instances[name])
		vm.ProviderID, vm.Group, vm.Zone, vm.Outdated = at.providerID(name), g.ID, at.zone, outdated(member, manager)
		g.VMs = append(g.VMs, vm)
		// The group was read before its members, and may have begun to change in between.
		g.stable = g.stable && member.CurrentAction == "NONE"
	}
	slices.SortFunc(g.VMs, func(a, b cluster.VM) int { return strings.Compare(a.ProviderID, b.ProviderID) })
	return g, nil
}

func (p *provider) members(ctx context.Context, at resource) (map[string]*compute.ManagedInstance, error) {
	return call.Read(ctx, p.caller, listGroups, func(ctx context.Context) (map[string]*compute.ManagedInstance, error) {
		members := map[string]*compute.ManagedInstance{}
		list := p.compute.InstanceGroupManagers.ListManagedInstances(at.project, at.zone, at.name)
		err := list.Pages(ctx, func(page *compute.InstanceGroupManagersListManagedInstancesResponse) error {
			for _, member := range page.ManagedInstances {
				members[path.Base(member.Instance)] = member
			}
			return nil
		})
		return members, err
	})
}

// instances leaves out the VMs' metadata, which is tens of kilobytes each on GKE.
func (p *provider) instances(ctx context.Context, at resource, baseName string) (map[string]*compute.Instance, error) {
	return call.Read(ctx, p.caller, listInstances, func(ctx context.Context) (map[string]*compute.Instance, error) {
		instances := map[string]*compute.Instance{}
		list := p.compute.Instances.List(at.project, at.zone).Filter(fmt.Sprintf(`name eq "%s-.*"`, baseName)).
			Fields("nextPageToken", "items(id,name,status,machineType,scheduling,creationTimestamp,lastStartTimestamp)")
		err := list.Pages(ctx, func(page *compute.InstanceList) error {
			for _, instance := range page.Items {
				instances[instance.Name] = instance
			}
			return nil
		})
		return instances, err
	})
}

func (p *provider) instance(ctx context.Context, at resource) (*compute.Instance, error) {
	return call.Read(ctx, p.caller, getInstances, func(ctx context.Context) (*compute.Instance, error) {
		return p.compute.Instances.Get(at.project, at.zone, at.name).Context(ctx).Do()
	})
}

func (p *provider) Inspect(ctx context.Context, vm cluster.VM) (cluster.VMState, error) {
	at, err := parseVM(vm.ProviderID)
	if err != nil {
		return "", err
	}
	groupAt, err := parseGroup(vm.Group)
	if err != nil {
		return "", err
	}
	members, err := p.members(ctx, groupAt)
	if err != nil && call.KindOf(err) != call.NotFound {
		return "", err
	}
	instance, err := p.instance(ctx, at)
	if call.KindOf(err) == call.NotFound {
		return cluster.VMGone, nil
	}
	if err != nil {
		return "", err
	}
	now := vmOf(members[at.name], instance)
	// A VM that had started and is starting again was recreated, whatever its id.
	if !guard.Same(vm, now) || now.State == cluster.VMStarting && !vm.Started.IsZero() {
		return cluster.VMGone, nil
	}
	return now.State, nil
}

// vmOf joins the group's view of a VM with Compute's. Either may be nil.
func vmOf(member *compute.ManagedInstance, instance *compute.Instance) cluster.VM {
	if member == nil {
		member = &compute.ManagedInstance{CurrentAction: "NONE"}
	}
	if instance == nil {
		return cluster.VM{State: state(member.CurrentAction, "")}
	}
	vm := cluster.VM{
		ID: strconv.FormatUint(instance.Id, 10), MachineType: path.Base(instance.MachineType), Capacity: cluster.OnDemand,
		State: state(member.CurrentAction, instance.Status),
	}
	if scheduling := instance.Scheduling; scheduling != nil {
		vm.Capacity = capacity(scheduling.ProvisioningModel == "SPOT", scheduling.Preemptible)
	}
	// Started is part of a VM's identity, so it stays zero until it has its final value.
	if vm.State != cluster.VMStarting {
		for _, stamp := range []string{instance.CreationTimestamp, instance.LastStartTimestamp} {
			if at, err := time.Parse(time.RFC3339, stamp); err == nil && at.After(vm.Started) {
				vm.Started = at.UTC()
			}
		}
	}
	return vm
}

// state reads the group's current action and the VM's own status, which is empty if there is no VM.
func state(action, status string) cluster.VMState {
	if slices.Contains([]string{"DELETING", "ABANDONING", "STOPPING", "SUSPENDING"}, action) {
		return cluster.VMLeaving
	}
	switch status {
	case "", "PENDING", "PROVISIONING", "STAGING":
		return cluster.VMStarting
	case "RUNNING":
		if action != "RECREATING" {
			return cluster.VMRunning
		}
	case "TERMINATED", "STOPPED", "SUSPENDED":
		if action == "NONE" {
			return cluster.VMStopped
		}
	}
	return cluster.VMLeaving
}

func outdated(member *compute.ManagedInstance, manager *compute.InstanceGroupManager) bool {
	if member.Version == nil || member.Version.InstanceTemplate == "" {
		return false
	}
	own := path.Base(member.Version.InstanceTemplate)
	if len(manager.Versions) == 0 {
		return own != path.Base(manager.InstanceTemplate)
	}
	return !slices.ContainsFunc(manager.Versions, func(version *compute.InstanceGroupManagerVersion) bool {
		return own == path.Base(version.InstanceTemplate)
	})
}
