package eks

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/node-optimizer/node-optimizer/providers"
	"github.com/node-optimizer/node-optimizer/providers/internal/call"
	"github.com/node-optimizer/node-optimizer/providers/internal/guard"
)

// suspendedTag is on a group whose Launch process we have suspended, so that only our own suspension is lifted.
const suspendedTag = "node-optimizer.io/suspended-launch"

const resumeTimeout = 10 * time.Second

// Withdraw ends a pending VM by its id. With no VM to name it must lower the
// desired capacity, and then a VM that appeared at that moment would make AWS
// end one of its own choice. So launches are suspended meanwhile.
func (p *provider) Withdraw(ctx context.Context, addition providers.Addition) error {
	g, err := p.readGroup(ctx, addition.Group)
	if errors.Is(err, guard.ErrNoGroup) {
		return nil
	}
	if err != nil {
		return call.Refused(err)
	}
	if _, cutShort := g.tag(suspendedTag); cutShort || g.unfilled(addition) {
		if err := p.lowerSafely(ctx, g, addition); err != nil {
			return call.Partial("taking back the added capacity of "+g.name+" began", err)
		}
	}
	return p.caller.Write(ctx, terminateInstance, func() (call.Func, error) {
		fresh, err := p.readGroup(ctx, addition.Group)
		if err != nil {
			return nil, err
		}
		member := fresh.added(addition)
		if member == nil {
			return nil, nil
		}
		id := aws.ToString(member.InstanceId)
		// A VM that a launch hook holds in Pending:Wait has booted, and may have joined.
		if member.LifecycleState != asg.LifecycleStatePending {
			return nil, guard.Serving(id)
		}
		return p.termination(id, true), nil
	})
}

// unfilled reports whether the group still has the size that the addition gave it, and no VM for the extra place.
func (g *group) unfilled(addition providers.Addition) bool {
	return g.size() == addition.SizeBefore+1 && len(g.counted()) <= addition.SizeBefore && addition.SizeBefore >= int(aws.ToInt32(g.MinSize))
}

// lowerSafely can be cut short at any step and called again.
func (p *provider) lowerSafely(ctx context.Context, g *group, addition providers.Addition) error {
	lower := func() error {
		return p.caller.Write(ctx, setDesiredCapacity, func() (call.Func, error) {
			fresh, err := p.readGroup(ctx, g.name)
			if err != nil || !fresh.unfilled(addition) {
				return nil, err
			}
			return p.resize(g.name, addition.SizeBefore), nil
		})
	}
	if _, ours := g.tag(suspendedTag); !ours && g.suspended("Launch") {
		return lower()
	}
	launch := []string{"Launch"}
	tags := []asg.Tag{{
		ResourceId: &g.name, ResourceType: aws.String("auto-scaling-group"),
		Key: aws.String(suspendedTag), Value: aws.String("true"), PropagateAtLaunch: aws.Bool(false),
	}}
	if _, err := repeatable(ctx, p, createTags, p.scaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: tags}); err != nil {
		return err
	}
	_, failed := repeatable(ctx, p, suspendProcesses, p.scaling.SuspendProcesses, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &g.name, ScalingProcesses: launch})
	if failed == nil {
		failed = lower()
	}
	// A group must not be left unable to launch just because the run was told to stop.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	_, err := repeatable(ctx, p, resumeProcesses, p.scaling.ResumeProcesses, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &g.name, ScalingProcesses: launch})
	if err == nil {
		_, err = repeatable(ctx, p, deleteTags, p.scaling.DeleteTags, &autoscaling.DeleteTagsInput{Tags: tags})
	}
	return errors.Join(failed, err)
}
