package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// How much a terminal is shown, unless the style is Full.
const (
	maxActions  = 10
	maxMoves    = 12
	maxCauses   = 8
	maxCulprits = 3
	maxWarnings = 10
	// maxOneByOne is the most nodes whose blockers are listed node by node, not by cause.
	maxOneByOne = 2
	maxBlockers = 20
)

func (t *text) plan(s *summary) {
	answer := good
	if s.Skipped != nil {
		answer = wary
	} else if len(s.Actions) == 0 {
		answer = bold
	}
	t.wrap(margin(0), answer.of(s.answer()))
	if s.Skipped != nil {
		t.fix(0, s.Skipped.Fix)
	}
	t.picture(s)
	t.actions(s)
	if s.Skipped == nil {
		t.kept(s)
	}
	t.warnings(s.Warnings)
}

func (t *text) picture(s *summary) {
	cost := s.cost(s.total)
	if cost != "" {
		cost += " a month"
	}
	t.wrap(margin(0), plain.of(joined(" · ", s.place(), s.total.size(), cost)))
	if pricing := s.pricing(); pricing != "" {
		t.wrap(margin(0), faint.of(pricing))
	}
	t.pools(s)
}

func (t *text) fix(indent int, fix string) {
	if fix != "" {
		t.wrap(green.of(margin(indent).text+"Fix: "), plain.of(fix))
	}
}

func (t *text) actions(s *summary) {
	if len(s.Actions) == 0 {
		return
	}
	t.heading("What happens, in order")
	shown, more := first(s.Actions, maxActions, t.Full)
	for i, action := range shown {
		lead := faint.f("%2d. ", i+1)
		indent := len(lead.text)
		t.wrap(lead, operationInk(action.Action).f("%s ", action.Action), bold.of(action.Node),
			plain.of(" "), green.of(savingClause("saves", action.Saving)))
		t.wrap(margin(indent), faint.of(joined("; ", joined(": ", string(action.Reason), action.Detail), steps(action))))
		moves := action.Moves
		if !t.Full && s.moves > maxMoves {
			moves = slices.DeleteFunc(slices.Clone(moves), func(move optimizer.Move) bool { return !move.Gap })
		}
		t.moves(indent+2, moves)
	}
	t.more(1, more, "action")
}

// steps says what an action takes.
func steps(action optimizer.Action) string {
	var adds, moves, waits string
	if action.NewNode != nil {
		adds = fmt.Sprintf("adds %s to %s first", action.NewNode.Name, action.NewNode.Pool)
	}
	surges := 0
	for _, move := range action.Moves {
		if move.Method == cluster.Surge {
			surges++
		}
	}
	if len(action.Moves) > 0 {
		moves = "moves " + counted(len(action.Moves), "pod")
	}
	if surges > 0 {
		moves += fmt.Sprintf(" (%s by surge)", number(surges))
	}
	if len(action.Jobs) > 0 {
		waits = "waits for " + counted(len(action.Jobs), "Job pod")
	}
	return joined("; ", adds, moves, waits)
}

func moveNote(move optimizer.Move) span {
	switch {
	case move.Gap:
		return yellow.of("(may leave a gap)")
	case move.Method == cluster.Surge:
		return cyan.of("(surge)")
	}
	return span{}
}

func operationInk(operation cluster.Operation) ink {
	if operation == cluster.Remove {
		return green
	}
	return cyan
}

func (t *text) kept(s *summary) {
	obstacles, others := s.causes()
	candidates := slices.DeleteFunc(slices.Clone(s.Kept), func(kept optimizer.Kept) bool {
		return slices.ContainsFunc(kept.Blockers, func(b optimizer.Blocker) bool { return b.Code == codeNotSelected })
	})
	if len(candidates) <= maxOneByOne {
		t.nodeByNode(candidates)
		return
	}
	if t.line(); len(obstacles) > 0 {
		t.line(bold.of("What holds the rest back"))
	}
	shown, more := first(obstacles, maxCauses, t.Full)
	for i, c := range shown {
		lead := faint.f("%2d. ", i+1)
		t.wrap(lead, wary.of(c.Code), plain.of("  "+s.prize(c)))
		culprits, others := first(c.culprits, maxCulprits, t.Full)
		for _, culprit := range culprits {
			t.wrap(margin(len(lead.text)), plain.of(culprit.blame()), faint.of(": "+culprit.Message))
		}
		t.more(len(lead.text), others, "object")
		t.fix(len(lead.text), c.Fix)
	}
	t.more(1, more, "cause")
	for _, c := range others {
		t.wrap(faint.of("  · "), faint.of(c.remark()))
	}
	if t.Full {
		t.nodeByNode(candidates)
	}
}

func (t *text) nodeByNode(nodes []optimizer.Kept) {
	for _, kept := range nodes {
		t.heading(kept.Node + " stays")
		blockers := slices.Clone(kept.Blockers)
		slices.SortStableFunc(blockers, func(a, b optimizer.Blocker) int { return strings.Compare(a.Code, b.Code) })
		blockers, more := first(blockers, maxBlockers, t.Full)
		for i, b := range blockers {
			subject := cmp.Or(b.Pod, b.Object)
			if subject == "Node "+kept.Node {
				subject = ""
			}
			t.wrap(faint.of("  · "), wary.of(b.Code), plain.of("  "+joined(": ", subject, b.Message)))
			if i+1 == len(blockers) || blockers[i+1].Fix != b.Fix {
				t.fix(4, b.Fix)
			}
		}
		t.more(2, more, "blocker")
	}
}

func (t *text) warnings(warnings []string) {
	if len(warnings) == 0 {
		return
	}
	t.heading("Warnings")
	shown, more := first(warnings, maxWarnings, t.Full)
	for _, warning := range shown {
		t.wrap(yellow.of("  ! "), plain.of(warning))
	}
	t.more(2, more, "warning")
}
