package optimizer

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/fit"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/index"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/keep"
	"github.com/node-optimizer/node-optimizer/optimizer/internal/limits"
)

// planner is one planning in progress. Its callers offer options; it weighs them
// against the rules, has the fit prove the open ones, and words the outcome.
type planner struct {
	*index.Cluster
	policy Policy
	now    time.Time
	stage  keep.Stage
	pools  map[*index.Pool]*PoolPolicy
	model  *fit.Model
	judge  *keep.Judge
	ledger *limits.Ledger

	findings       map[*index.Node]*keep.Findings
	options        map[*index.Node][]*option
	byCandidate    map[*fit.Candidate]*option
	plan           *Plan
	added          []*addition
	addedByFitName map[string]*addition
}

// option is one way to deal with a node, or with several that share a new one.
type option struct {
	limits.Change
	operation cluster.Operation
	reason    Reason
	detail    string
	// planned is the new node as an earlier plan had it.
	planned *NewNode
	// surged is true if the new node is there already.
	surged bool

	question  keep.Question
	candidate fit.Candidate
	blockers  []keep.Blocker
	// tried is true if the fit has had the option, and refusal is then its answer.
	tried   bool
	refusal *fit.Refusal
}

// class is a group of options that goes before all later groups.
type class struct {
	options []*option
	inOrder bool
}

func newPlanner(c *index.Cluster, policy Policy, now time.Time, stage keep.Stage, keepHeadroom bool) *planner {
	p := &planner{
		Cluster: c, policy: policy, now: now, stage: stage,
		pools:    map[*index.Pool]*PoolPolicy{},
		findings: map[*index.Node]*keep.Findings{}, options: map[*index.Node][]*option{}, byCandidate: map[*fit.Candidate]*option{},
		plan:           &Plan{Version: planVersion, Time: now, Actions: []Action{}, Kept: []Kept{}},
		addedByFitName: map[string]*addition{},
	}
	settings := map[*index.Pool]*keep.Settings{}
	for _, pool := range c.Pools {
		p.pools[pool] = p.policy.forPool(pool.Name)
		settings[pool] = p.policy.ruleSettings(p.pools[pool])
	}
	p.model = fit.New(c.Snapshot, func(n *corev1.Node) fit.Traits {
		node := c.Node(n.Name)
		traits := fit.Traits{Pool: node.Pool.Name, Destination: keep.Destination(node, policy.GapWindow, now)}
		if keepHeadroom {
			traits.Headroom = p.pools[node.Pool].Headroom
		}
		return traits
	})
	p.judge = &keep.Judge{Cluster: c, Model: p.model, Now: now, Settings: settings}
	p.ledger = limits.New(c, p.bounds())
	return p
}

func (p *planner) bounds() limits.Bounds {
	bounds := limits.Bounds{
		PerRun: share(p.policy.MaxNodes, len(p.Nodes)), PerPool: map[*index.Pool]int{}, PerZone: map[string]int{},
		PoolFloor:     map[*index.Pool]int{},
		CapacityFloor: map[cluster.Capacity]int{cluster.OnDemand: p.policy.MinOnDemand, cluster.Preemptible: p.policy.MinPreemptible},
	}
	for _, pool := range p.Pools {
		bounds.PerPool[pool] = share(p.pools[pool].MaxNodesPerPool, len(pool.Nodes))
		if p.stage != keep.Naming {
			bounds.PoolFloor[pool] = p.pools[pool].MinNodes
		}
		if p.stage == keep.Choosing && !p.FromCloud {
			bounds.PoolFloor[pool] = max(bounds.PoolFloor[pool], 1)
		}
	}
	inZone := map[string]int{}
	for _, node := range p.Nodes {
		inZone[node.Zone]++
	}
	for zone, nodes := range inZone {
		bounds.PerZone[zone] = share(p.policy.MaxNodesPerZone, nodes)
	}
	return bounds
}

// share turns a limit into a count. One that cannot be read allows nothing.
func share(limit intstr.IntOrString, total int) int {
	count, _ := intstr.GetScaledValueFromIntOrPercent(&limit, total, true)
	return count
}

func questionFor(stage keep.Stage, policy *Policy, o *option) keep.Question {
	q := keep.Question{Stage: stage, Ignored: policy.Ignore, Dead: stage == keep.Naming && !o.Nodes[0].Ready}
	switch {
	case o.Shrinks && !o.surged:
		q.Effect = keep.Shrinks
	case o.operation.EndsVM():
		q.Effect = keep.Renews
	case o.operation == cluster.Drain:
		q.Effect = keep.Empties
	default:
		q.Effect = keep.Restarts
	}
	return q
}

// offer weighs an option against the rules, and readies it for the fit.
func (p *planner) offer(o *option) *option {
	o.question = questionFor(p.stage, &p.policy, o)
	fate := fit.Back
	var newNode *fit.NewNode
	switch {
	case o.Like != nil:
		fate, newNode = fit.Gone, &fit.NewNode{Name: "new." + strconv.Itoa(len(p.byCandidate)), Like: o.Like.Name}
	case o.Shrinks:
		fate = fit.Gone
	case o.operation == cluster.Drain:
		fate = fit.Cordoned
	}
	for _, node := range o.Nodes {
		findings := p.examine(node, o.question)
		o.blockers = append(o.blockers, o.question.Filter(findings.Blockers)...)
		o.candidate.Evacuations = append(o.candidate.Evacuations,
			fit.Evacuation{Node: node.Name, Movers: findings.Movers, Fate: fate, NewNode: newNode})
		p.options[node] = append(p.options[node], o)
	}
	p.byCandidate[&o.candidate] = o
	return o
}

func (p *planner) examine(node *index.Node, question keep.Question) *keep.Findings {
	if p.findings[node] == nil {
		p.findings[node] = p.judge.Examine(node, question)
	}
	return p.findings[node]
}

// solve takes what it can of the classes, and adds those actions to the plan.
func (p *planner) solve(classes ...class) *fit.Outcome {
	for {
		outcome := p.model.Select(p.openCandidates(classes), ledgerView{p})
		for candidate, refusal := range outcome.Refused {
			p.byCandidate[candidate].refusal = &refusal
		}
		if !p.liftMisfits(classes) && !p.spareOwnNode(outcome) {
			for _, drain := range outcome.Drains {
				p.plan.Actions = append(p.plan.Actions, p.action(drain))
			}
			return outcome
		}
		p.ledger = limits.New(p.Cluster, p.ledger.Bounds)
	}
}

func (p *planner) openCandidates(classes []class) []fit.Class {
	open := make([]fit.Class, len(classes))
	for i, c := range classes {
		open[i].InOrder = c.inOrder
		for _, o := range c.options {
			o.tried, o.refusal = len(o.blockers) == 0 && p.allows(o), nil
			if o.tried {
				open[i].Candidates = append(open[i].Candidates, &o.candidate)
			}
		}
	}
	return open
}

// spareOwnNode reports whether the node that we run on was taken, and rules it out.
func (p *planner) spareOwnNode(outcome *fit.Outcome) bool {
	for _, drain := range outcome.Drains {
		if node := p.Node(drain.Node); p.findings[node].Own {
			for _, o := range p.options[node] {
				o.blockers = append(o.blockers, keep.Blocker{
					Code: keep.OwnNode, Pod: p.Facts.OwnPod, Object: "Node " + node.Name, Message: "the optimizer itself runs on the node"})
			}
			return true
		}
	}
	return false
}

// liftMisfits lets pods go without a place where their blocker does not hold, and reports whether there were any.
func (p *planner) liftMisfits(classes []class) bool {
	if p.stage != keep.Naming {
		return false
	}
	lifted := false
	for _, c := range classes {
		last := map[*index.Node]*option{} // A node's earlier options have a fallback to try first.
		for _, o := range c.options {
			if o.tried {
				last[o.Nodes[0]] = o
			}
		}
		for _, o := range last {
			if o.refusal != nil && p.unplace(o) {
				lifted = true
			}
		}
	}
	return lifted
}

func (p *planner) unplace(o *option) bool {
	findings, evacuation := p.findings[o.Nodes[0]], &o.candidate.Evacuations[0]
	var placed []fit.Mover
	for _, mover := range evacuation.Movers {
		lifted := slices.ContainsFunc(o.refusal.Misfits, func(m fit.Misfit) bool { return m.Pod == mover.Pod && !o.question.Heeds(codeOf(m)) })
		if lifted && mover.Method != fit.Surge {
			findings.Unplaced = append(findings.Unplaced, mover.Pod)
		} else {
			placed = append(placed, mover)
		}
	}
	if len(placed) == len(evacuation.Movers) {
		return false
	}
	for _, sibling := range p.options[o.Nodes[0]] {
		sibling.candidate.Evacuations[0].Movers = placed
	}
	return true
}

func (p *planner) allows(o *option) bool {
	return !slices.ContainsFunc(p.ledger.Breaches(o.Change), func(b limits.Breach) bool { return o.heeds(b) })
}

// heeds counts the minimum for a surged node too, as its pool may have lost a VM since.
func (o *option) heeds(breach limits.Breach) bool {
	return o.question.Heeds(breach.Code) || o.surged && breach.Code == keep.PoolMinimum
}

// ledgerView is the ledger as the fit sees it.
type ledgerView struct{ *planner }

func (v ledgerView) Allows(c *fit.Candidate) bool { return v.allows(v.byCandidate[c]) }
func (v ledgerView) Take(c *fit.Candidate)        { v.ledger.Book(v.byCandidate[c].Change, 1) }
func (v ledgerView) Release(c *fit.Candidate)     { v.ledger.Book(v.byCandidate[c].Change, -1) }
