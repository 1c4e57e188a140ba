package run

import (
	"fmt"
	"time"

	"github.com/node-optimizer/node-optimizer/cluster"
	"github.com/node-optimizer/node-optimizer/drain"
	"github.com/node-optimizer/node-optimizer/internal/state"
	"github.com/node-optimizer/node-optimizer/optimizer"
)

// Note adds a step to the timeline and the live progress. node may be empty.
func (s *Session) Note(node, step, message string) {
	s.note(Step{Node: node, Step: step, Message: message})
}

func (s *Session) note(step Step) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	step.Time = time.Now()
	s.result.Timeline = append(s.result.Timeline, step)
	if s.Progress != nil {
		s.Progress(step)
	}
}

// drained follows a drain's progress.
func (s *Session) drained(event drain.Event) {
	if event.Message == "" && event.To != "" {
		event.Message = "to " + event.To
	}
	s.note(Step{Node: event.Node, Pod: event.Pod, Step: event.Step, Message: event.Message})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch event.Step {
	case "surging":
		s.surged[event.Pod] = true
	case "moved":
		move := optimizer.Move{Pod: event.Pod, To: event.To, Method: cluster.Evict}
		if s.surged[event.Pod] {
			move.Method = cluster.Surge
		}
		s.moved[event.Node] = append(s.moved[event.Node], move)
		if event.Workload != nil {
			s.events.send(*event.Workload, false, "PodMoved", fmt.Sprintf("Moved %s from %s to %s (%s).", move.Pod, event.Node, move.To, move.Method))
		}
	}
}

var eventReasons = map[Status]string{Done: "Done", GivenBack: "GivenBack", Failed: "Failed", Unfinished: "Unfinished", Gone: "Gone"}

// announce completes an outcome and tells of it.
func (s *Session) announce(entry *state.Entry, outcome *Outcome) {
	s.Note(entry.Node, string(outcome.Status), outcome.Message)
	warning := outcome.Status == Failed || outcome.Status == Unfinished
	s.events.onNode(entry, warning, eventReasons[outcome.Status], fmt.Sprintf("%s: %s", entry.Operation, outcome.Message))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	outcome.Moved = s.moved[entry.Node]
	delete(s.moved, entry.Node)
}
