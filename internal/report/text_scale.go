package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/node-optimizer/node-optimizer/internal/scale"
)

func (t *text) scaling(result *scale.Result) {
	t.wrap(margin(0), scalingTone(result).of(scalingAnswer(result)))
	t.wrap(margin(0), faint.of(scalingPlace(result)))
	if len(result.Decisions) > 0 {
		t.line()
	}
	nameWidth := 0
	for _, d := range result.Decisions {
		nameWidth = min(max(nameWidth, columns(d.Deployment)), t.Width/2)
	}
	for _, d := range result.Decisions {
		mark := decisionMarks[d.Action]
		t.wrap(mark.ink.of("  "+mark.text+" "), bold.of(pad(d.Deployment, nameWidth+2)), mark.ink.of(pad(replicas(d), 11)), faint.of(readings(d)))
		t.wrap(margin(6), plain.of(d.Message))
		for _, warning := range d.Warnings {
			t.wrap(yellow.of("      ! "), plain.of(warning))
		}
	}
}

var decisionMarks = map[scale.Action]span{
	scale.Up: cyan.of("↑"), scale.Down: green.of("↓"), scale.Hold: faint.of("·"), scale.Failed: red.of("✗"),
}

func scalingTone(result *scale.Result) ink {
	if result.Count(scale.Failed) > 0 {
		return bad
	}
	return good
}

func scalingAnswer(result *scale.Result) string {
	var parts []string
	for _, kind := range []struct {
		action scale.Action
		words  string
	}{{scale.Up, "scaled up"}, {scale.Down, "scaled down"}, {scale.Failed, "failed"}, {scale.Hold, "unchanged"}} {
		if count := result.Count(kind.action); count > 0 {
			parts = append(parts, number(count)+" "+kind.words)
		}
	}
	answer := joined(": ", counted(len(result.Decisions), "Deployment"), strings.Join(parts, ", "))
	if result.DryRun {
		return "Dry run: " + answer
	}
	return answer
}

func scalingPlace(result *scale.Result) string {
	return joined(" · ", result.Cluster, result.Environment, "namespace "+result.Namespace)
}

func replicas(d scale.Decision) string {
	if d.Action == scale.Failed {
		return "failed"
	}
	return change(fmt.Sprint(d.From), fmt.Sprint(d.To))
}

// readings names the probe and its last readings, oldest first.
func readings(d scale.Decision) string {
	values := make([]string, len(d.Readings))
	for i, reading := range d.Readings {
		values[i] = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(reading, 'f', 3, 64), "0"), ".")
	}
	return joined(": ", d.Probe, strings.Join(values, " "))
}
