package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/node-optimizer/node-optimizer/internal/run"
)

const eraseLine = "\r\x1b[K"

// Progress shows the steps of a run, a line each. On a terminal, a status line
// under them keeps count, and stands in for the steps of pods that are under way.
// Logs are written through it, so that they do not collide with that line.
type Progress struct {
	out   io.Writer
	style Style

	mutex sync.Mutex
	// ticker is nil between runs.
	ticker  *time.Timer
	started time.Time
	frame   int
	latest  run.Step
	moving  []run.Step
	moved   int
}

// NewProgress shows progress on out.
func NewProgress(out io.Writer, style Style) *Progress { return &Progress{out: out, style: style} }

// Step shows one step.
func (p *Progress) Step(step run.Step) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	step.Message = strings.TrimPrefix(step.Message, step.Step+" ")
	mark, word := markOf(step.Step), step.Step
	if mark.ink != faint && step.Pod == "" && step.Message != "" {
		word += ":" // What follows an outcome is a sentence of its own.
	}
	if !p.style.Color {
		fmt.Fprintln(p.out, p.style.paint(plain.of(joined("  ", step.Time.UTC().Format(time.RFC3339), step.Node, step.Pod, joined(" ", word, step.Message)))))
		return
	}
	if p.ticker == nil {
		p.started, p.ticker = step.Time, time.AfterFunc(0, p.tick)
	}
	// A step of the node itself, other than a wait, means that none of its pods is still under way.
	p.moving = slices.DeleteFunc(p.moving, func(other run.Step) bool {
		return other.Node == step.Node && (other.Pod == step.Pod || step.Pod == "" && step.Step != "waiting")
	})
	if p.latest = step; step.Step == "moved" {
		p.moved++
	} else if step.Pod != "" {
		p.moving = append(p.moving, step)
		return
	}
	t := &text{Style: p.style}
	lead := mark.ink.f("%s %s ", clock(step.Time.Sub(p.started)), mark.text)
	subject := bold.of(step.Node)
	if step.Pod != "" {
		subject = plain.of(step.Pod)
	}
	if subject.text != "" {
		subject.text += " "
	}
	t.wrap(lead, subject, plain.of(word+" "), faint.of(step.Message))
	fmt.Fprint(p.out, eraseLine, t.out.String())
}

func (p *Progress) tick() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.ticker == nil {
		return
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	p.frame = (p.frame + 1) % len(frames)
	now, counts := p.latest, counted(p.moved, "pod")+" moved"
	if len(p.moving) > 0 {
		now, counts = p.moving[0], fmt.Sprintf("%s, %d under way", counts, len(p.moving))
	}
	lead := cyan.f("%s %c ", clock(time.Since(p.started)), frames[p.frame])
	// A line that wraps could not be erased.
	status := []rune(printable(counts + " · " + joined(" ", now.Pod, now.Step, now.Message)))
	for status = status[:min(len(status), p.style.Width)]; columns(lead.text+string(status)) >= p.style.Width; {
		status = status[:len(status)-1]
	}
	fmt.Fprint(p.out, eraseLine, p.style.paint(lead, plain.of(string(status))))
	p.ticker.Reset(100 * time.Millisecond)
}

// Write passes a line of the log on.
func (p *Progress) Write(line []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.ticker != nil {
		fmt.Fprint(p.out, eraseLine)
	}
	return p.out.Write(line)
}

// End takes the status line away. The next step starts a new run.
func (p *Progress) End() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.ticker != nil {
		p.ticker.Stop()
		fmt.Fprintln(p.out, eraseLine)
	}
	p.ticker, p.moving, p.moved = nil, nil, 0
}

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	return fmt.Sprintf("%2d:%02d", seconds/60, seconds%60)
}
