package eks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/providers/internal/call"
	"github.com/node-optimizer/node-optimizer/providers/internal/guard"
)

const (
	// standbyTimeout outlasts a target group's default of 300 s to drain.
	standbyTimeout = 6 * time.Minute
	standbyPause   = time.Second
)

// send makes a request of one call of the SDK.
func send[In, Out, Options any](sdkCall func(context.Context, In, ...Options) (Out, error), input In) call.Func {
	return func(ctx context.Context) error {
		_, err := sdkCall(ctx, input)
		return err
	}
}

// Remove ignores the token: AWS takes none here.
func (p *provider) Remove(ctx context.Context, vm cluster.VM, _ string) error {
	return p.terminate(ctx, vm, true)
}

func (p *provider) Replace(ctx context.Context, vm cluster.VM, _ string) error {
	return p.terminate(ctx, vm, false)
}

func (p *provider) terminate(ctx context.Context, vm cluster.VM, shrink bool) error {
	return p.caller.Write(ctx, terminateInstance, func() (call.Func, error) {
		target, _, err := p.look(ctx, vm.Group, vm.ID)
		if err != nil {
			return nil, err
		}
		return p.termination(vm.ID, shrink), target.End(vm, shrink)
	})
}

func (p *provider) termination(id string, shrink bool) call.Func {
	return send(p.scaling.TerminateInstanceInAutoScalingGroup, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: &shrink,
	})
}

// Stop puts the VM in Standby first, as its group would replace a stopped member.
func (p *provider) Stop(ctx context.Context, vm cluster.VM, _ string) error {
	err := p.caller.Write(ctx, enterStandby, func() (call.Func, error) {
		if vm.Capacity == cluster.Spot {
			return nil, fmt.Errorf("a group's Spot VM such as %s cannot be stopped; use --termination delete", vm.ID)
		}
		if err := p.mayStop(ctx, vm.ID); err != nil {
			return nil, err
		}
		target, g, err := p.look(ctx, vm.Group, vm.ID)
		if err != nil || g.standingBy(vm.ID) {
			return nil, err
		}
		return send(p.scaling.EnterStandby, &autoscaling.EnterStandbyInput{
			AutoScalingGroupName: &vm.Group, InstanceIds: []string{vm.ID}, ShouldDecrementDesiredCapacity: aws.Bool(true),
		}), target.End(vm, true)
	})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, standbyPause, standbyTimeout, true, func(ctx context.Context) (bool, error) {
		lifecycle, err := p.lifecycle(ctx, vm.ID)
		return lifecycle == asg.LifecycleStateStandby, err
	})
	if err == nil {
		_, err = repeatable(ctx, p, stopInstances, p.ec2.StopInstances, &ec2.StopInstancesInput{InstanceIds: []string{vm.ID}})
	}
	return call.Partial(fmt.Sprintf("VM %s was sent to Standby", vm.ID), err)
}

func (g *group) standingBy(id string) bool {
	return slices.ContainsFunc(g.Instances, func(member asg.Instance) bool {
		return aws.ToString(member.InstanceId) == id &&
			(member.LifecycleState == asg.LifecycleStateStandby || member.LifecycleState == asg.LifecycleStateEnteringStandby)
	})
}

// mayStop tests the permission by a dry run, so that its lack does not strand a VM in Standby.
func (p *provider) mayStop(ctx context.Context, id string) error {
	_, err := repeatable(ctx, p, stopInstances, p.ec2.StopInstances, &ec2.StopInstancesInput{InstanceIds: []string{id}, DryRun: aws.Bool(true)})
	if errorCode(err) == "DryRunOperation" {
		return nil
	}
	return err
}

// look reads all that a write depends on, and the group itself last. Only the VMs with these ids get EC2's details.
func (p *provider) look(ctx context.Context, name string, ids ...string) (guard.Target, *group, error) {
	var target guard.Target
	first, err := p.readGroup(ctx, name)
	if err != nil {
		return target, nil, err
	}
	if target.Busy, err = p.clusterBusy(ctx); err != nil {
		return target, nil, err
	}
	if owner, managed := first.tag("eks:nodegroup-name"); managed {
		if first.nodegroup, err = p.nodegroup(ctx, owner); err != nil {
			return target, nil, err
		}
	}
	if first.refresh, err = p.refresh(ctx, name); err != nil {
		return target, nil, err
	}
	machines, err := p.machinesByID(ctx, ids...)
	if err != nil {
		return target, nil, err
	}
	g, err := p.readGroup(ctx, name)
	if err != nil {
		return target, nil, err
	}
	g.nodegroup, g.refresh = first.nodegroup, first.refresh
	pool := g.pool(machines)
	target.Pool, target.Group = &pool, &pool.Groups[0]
	return target, g, nil
}

func (p *provider) readGroup(ctx context.Context, name string) (*group, error) {
	found := map[string]*group{}
	if err := p.groups(ctx, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}, found); err != nil {
		return nil, err
	}
	if found[name] == nil {
		return nil, fmt.Errorf("group %s: %w", name, guard.ErrNoGroup)
	}
	return found[name], nil
}
