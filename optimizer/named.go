package optimizer

import (
	"slices"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/keep"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/limits"
)

// ForNamed plans one operation on nodes that a person named. Kept holds only
// those of them that are refused. Nodes to drain or remove are proven together.
// The others come back one at a time, so each is proven on its own.
func ForNamed(s *cluster.Snapshot, policy Policy, now time.Time, operation cluster.Operation, nodes []string) *Plan {
	c := index.New(s)
	var ways [][]*option
	var gone []string
	seen := map[string]bool{}
	for _, name := range nodes {
		switch node := c.Node(name); {
		case seen[name]:
		case node == nil:
			gone = append(gone, name)
		case operation == cluster.Replace:
			ways = append(ways, waysToReplace(&policy, node, Named))
		default:
			change := limits.Change{Nodes: []*index.Node{node}, Shrinks: operation == cluster.Remove}
			ways = append(ways, []*option{{Change: change, operation: operation, reason: Named}})
		}
		seen[name] = true
	}
	p := plannerFor(c, policy, now, keep.Naming, slices.Concat(ways...))
	p.keepGone(gone)
	if operation == cluster.Drain || operation == cluster.Remove {
		return p.finish(p.prove(slices.Concat(ways...)).After)
	}
	for _, options := range ways {
		if outcome := p.prove(options); len(ways) == 1 {
			return p.finish(outcome.After)
		}
	}
	return p.finish(nil)
}

// Recheck proves anew the actions that a run has yet to carry out, in their
// order, on a picture taken after their nodes were cordoned. Each comes back
// with fresh moves, or in Kept. A NewNode that is still set is still to be added.
func Recheck(s *cluster.Snapshot, policy Policy, now time.Time, actions []Action) *Plan {
	c, stage := index.New(s), keep.Rechecking
	if len(actions) > 0 && actions[0].Reason == Named {
		stage = keep.Naming
	}
	var options []*option
	var gone []string
	sharing := map[string]*option{}
	for _, action := range actions {
		node := c.Node(action.Node)
		if node == nil || action.NodeUID != "" && node.UID != action.NodeUID {
			gone = append(gone, action.Node)
			continue
		}
		o := &option{operation: action.Action, reason: action.Reason, detail: action.Detail, surged: action.Surged && action.NewNode == nil}
		o.Shrinks = action.Action == cluster.Remove || o.surged || action.NewNode != nil && action.NewNode.Pool != node.Pool.Name
		if o.planned = action.NewNode; o.planned != nil {
			if first := sharing[o.planned.Name]; first != nil {
				first.Nodes = append(first.Nodes, node)
				continue
			}
			if o.Like = templateFor(c, node, o.planned); o.Like == nil {
				gone = append(gone, action.Node)
				continue
			}
			sharing[o.planned.Name] = o
		}
		o.Nodes = []*index.Node{node}
		options = append(options, o)
	}
	p := plannerFor(c, policy, now, stage, options)
	p.judge.MidRun = true
	p.keepGone(gone)
	outcome := p.prove(options)
	savings := map[string]*Money{}
	for _, action := range actions {
		savings[action.Node] = action.Saving
	}
	for i := range p.plan.Actions {
		p.plan.Actions[i].Saving = savings[p.plan.Actions[i].Node]
	}
	return p.finish(outcome.After)
}

// templateFor finds a node that shows what a planned one will be like, or nil.
func templateFor(c *index.Cluster, old *index.Node, planned *NewNode) *index.Node {
	for _, node := range append([]*index.Node{old}, c.Nodes...) {
		if node.Pool.Name == planned.Pool && node.Zone == planned.Zone && (node == old || node.Ready) {
			return node
		}
	}
	return nil
}

// plannerFor starts a planning of options that are given, and not chosen.
func plannerFor(c *index.Cluster, policy Policy, now time.Time, stage keep.Stage, options []*option) *planner {
	keepHeadroom := slices.ContainsFunc(options, func(o *option) bool { return questionFor(stage, &policy, o).Heeds(keep.Headroom) })
	return newPlanner(c, policy, now, stage, keepHeadroom)
}

// prove takes the options in their order, and explains each node that is left.
func (p *planner) prove(options []*option) *fit.Outcome {
	for _, o := range options {
		p.offer(o)
	}
	var outcome *fit.Outcome
	// A proof with a new node builds the whole model anew, so a replacement first tries without.
	if len(options) == 2 && options[0].Nodes[0] == options[1].Nodes[0] && len(p.policy.Ignore) == 0 && options[0].Nodes[0].Ready {
		outcome = p.solve(class{options: options[:1], inOrder: true})
	}
	if outcome == nil || len(outcome.Drains) == 0 {
		outcome = p.solve(class{options: options, inOrder: true})
	}
	done := map[string]bool{}
	for _, drain := range outcome.Drains {
		done[drain.Node] = true
	}
	for _, o := range options {
		for _, node := range o.Nodes {
			if !done[node.Name] {
				done[node.Name] = true
				p.keep(node.Name, p.explain(node))
			}
		}
	}
	return outcome
}

func (p *planner) keepGone(names []string) {
	for _, name := range names {
		p.keep(name, []keep.Blocker{{Code: keep.Gone, Object: "Node " + name, Message: "the node, or the pool that was to replace it, is gone"}})
	}
}
