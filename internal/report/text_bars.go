package report

import (
	"math"
	"slices"
	"strings"
)

const (
	// maxRows is about how many nodes get a bar, over all pools.
	maxRows  = 30
	maxPools = 12
	// figureWidth is that of " 100%  ", and noteWidth that of the longest blocker code.
	figureWidth = 7
	noteWidth   = 19
)

// bars is the layout of the table of nodes.
type bars struct {
	*text
	nameWidth, barWidth int
}

func (t *text) pools(s *summary) {
	longest := len("all 1,000")
	for _, n := range s.Nodes {
		longest = max(longest, columns(n.Name))
	}
	room := t.Width - len("  ") - len("  ") - 2*figureWidth - noteWidth
	b := bars{text: t, barWidth: min(max((room-longest)/2, room*2/7), 20)}
	b.nameWidth = min(longest, room-2*b.barWidth)

	t.line()
	t.line(margin(b.nameWidth+4), faint.of(pad("requested now ", b.barWidth+figureWidth)+"after"))
	pools, more := first(s.pools, maxPools, t.Full)
	hidden := more > 0
	for _, p := range pools {
		t.wrap(margin(0), bold.of(p.name), faint.of("  "+joined(" · ", p.machines(), p.size())))
		nodes, more := first(p.nodes, max(maxRows/len(pools)-2, 2), t.Full || len(s.Nodes) <= maxRows)
		if more > 0 {
			b.row(bold.of("all "+number(p.before.nodes)), b.bar(p.before.fill(), p.before.fill()), b.bar(p.before.fill(), p.after.fill()), span{})
			nodes = sample(p.nodes, len(nodes))
		}
		for _, n := range nodes {
			b.node(n)
		}
		t.more(2, more, "node")
		hidden = hidden || more > 0
	}
	if t.more(0, more, "pool"); hidden {
		t.line(faint.of("See every node with --full, or -o html."))
	}
}

// sample picks nodes at even steps, so that both those that go and those that fill up are seen.
func sample(nodes []*node, count int) []*node {
	acted := 0
	for acted < len(nodes) && nodes[acted].rank() < 2 {
		acted++
	}
	lead := min(acted, max(count/2, count-(len(nodes)-acted)))
	picked, rest := slices.Clone(nodes[:lead]), nodes[acted:]
	for i := range count - lead {
		picked = append(picked, rest[i*len(rest)/(count-lead)])
	}
	return picked
}

func (b bars) node(n *node) {
	before, after := fill(n.Before, n.Allocatable), fill(n.After, n.Allocatable)
	now, then := b.bar(before, before), b.bar(before, after)
	var note span
	switch gained := int(n.After.Pods - n.Before.Pods); {
	case n.action != nil:
		if note = operationInk(n.action.Action).of(string(n.action.Action)); n.goes() {
			then = b.absent()
		}
	case n.New:
		now, note = b.absent(), cyan.of("new, +"+counted(gained, "pod"))
	case n.obstacle() != "":
		note = yellow.of(n.obstacle())
	case gained > 0:
		note = faint.of("+" + counted(gained, "pod"))
	}
	b.row(plain.of(shorten(printable(n.Name), b.nameWidth)), now, then, note)
}

func (b bars) row(name span, now, after []span, note span) {
	name.text = pad(name.text, b.nameWidth+2)
	b.line(slices.Concat([]span{margin(2), name}, now, after, []span{note})...)
}

// bar draws the share after, and marks the part of it that was not there before.
func (b bars) bar(before, after float64) []span {
	cells := func(share float64) int {
		if share <= 0 {
			return 0
		}
		return max(1, int(math.Round(min(share, 1)*float64(b.barWidth))))
	}
	old, all := cells(min(before, after)), cells(after)
	return []span{
		blue.of(strings.Repeat("█", old)), green.of(strings.Repeat("▓", all-old)), faint.of(strings.Repeat("░", b.barWidth-all)),
		plain.f(" %3.0f%%  ", min(after*100, 999)),
	}
}

func (b bars) absent() []span {
	return []span{faint.of(strings.Repeat("·", b.barWidth)), margin(figureWidth)}
}
