package scale

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// Each case is a run a minute, from 12:01 UTC. A reading of "x" is a failed probe.
func TestRules(t *testing.T) {
	const quick = "threshold: 10\ncooldown_period: 0\n"
	for _, test := range []struct {
		name, entry    string
		start          int32
		readings, want string
		last           Reason
	}{
		{"rounds up", quick, 1, "11 20 21", "2 2 3", Load},
		{"a fraction is exact", "threshold: 0.7\nmax_step: 9\nmaximum_number_of_pods: 9", 1, "2.1", "3", Load},
		{"any load needs a pod", quick, 0, "1e-9", "1", Load},
		{"one step at a time, up to the default maximum", quick, 0, "1e300 900 900 900", "1 2 3 3", Steady},
		{"larger steps", quick + "max_step: 4\nmaximum_number_of_pods: 10", 0, "900 900 900 10", "4 8 10 6", Load},
		{"the minimum lifts it", quick + "minimum_number_of_pods: 2", 0, "0 0", "1 2", Limit},
		{"the maximum lowers it", quick, 5, "900 900", "4 3", Limit},
		{"the default cooldown", "threshold: 10", 1, "90 90 90 90 90 90", "2 2 2 2 2 3", Limit},
		{"waking skips the cooldown, and starts one", "threshold: 10", 1, "0 0 0 0 0 90 90", "1 1 1 1 0 1 1", Cooldown},
		{"a large step stops at one", quick + "max_step: 9", 3, "0 0 0 0 0", "1 1 1 1 0", Load},
		{"load breaks the row", quick, 1, "0 0 0 0 1 0 0 0 0", "1 1 1 1 1 1 1 1 1", AwaitingZeros},
		{"a failure breaks the row", quick, 1, "0 0 0 0 x 0 0 0 0 0", "1 1 1 1 1 1 1 1 1 0", Load},
		{"a failure changes nothing", quick + "minimum_number_of_pods: 3", 1, "x", "1", ProbeFailed},
		{"a maximum of zero spares a busy pod", quick + "maximum_number_of_pods: 0", 1, "5 5 5 5 5 5", "1 1 1 1 1 1", AwaitingZeros},
		{"only runs that are due read", quick + "check_interval: 2m", 0, "90 90 90 90", "1 1 2 2", NotDue},
		{"a slightly early run is due", quick + "check_interval: 63s", 0, "90 90", "1 2", Limit},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, test.start, map[string]string{"worker": test.entry + anyProbe})
			var got []string
			var last Decision
			for reading := range strings.FieldsSeq(test.readings) {
				last = w.tick(reading)
				got = append(got, fmt.Sprint(w.replicas("worker")))
			}
			if got := strings.Join(got, " "); got != test.want || last.Reason != test.last || last.To != w.replicas("worker") {
				t.Errorf("replicas went %s, want %s; the last decision, wanted for %s, is %+v", got, test.want, test.last, last)
			}
		})
	}
}

func TestOldReadingsDoNotCount(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": "threshold: 10" + anyProbe})
	for range 4 {
		w.tick("0")
	}
	w.now = w.now.Add(defaults.MaxReadingAge)
	if d := w.tick("0"); d.To != 1 || len(d.Readings) != 1 || !strings.Contains(d.Message, "--max-reading-age") {
		t.Errorf("after a gap: %+v", d)
	}
}

func TestWaitsForTheLastTarget(t *testing.T) {
	w := newWorld(t, 1, map[string]string{"worker": "threshold: 10\ncooldown_period: 0" + anyProbe})
	w.slowPods = true
	w.tick("90")
	for _, reading := range []string{"90", "1"} {
		if d := w.tick(reading); d.Reason != Settling || w.replicas("worker") != 2 {
			t.Errorf("with a pod still starting: %+v", d)
		}
	}
	w.set("worker", 2, 2)
	if d := w.tick("90"); d.To != 3 {
		t.Errorf("once it is available: %+v", d)
	}
}

func TestLimitsByHour(t *testing.T) {
	e, err := parseEntry(`
threshold: 1
time_zone: Europe/Warsaw
hourly_config:
- {name: day, start_hour: 08, end_hour: 16, minimum_number_of_pods: 2, maximum_number_of_pods: 9}
- {name: shadowed, start_hour: 10, end_hour: 17, maximum_number_of_pods: 5}
- {name: night, start_hour: 22, end_hour: 3}`+anyProbe, defaults)
	if err != nil {
		t.Fatal(err)
	}
	for at, want := range map[string]limits{
		"2030-01-10T06:59:59Z": {0, 3},
		"2030-01-10T07:00:00Z": {2, 9},
		"2030-07-10T06:00:00Z": {2, 9},
		"2030-01-10T14:59:59Z": {2, 9},
		"2030-01-10T15:00:00Z": {0, 5},
		"2030-01-10T21:00:00Z": {0, 0},
		"2030-01-11T01:59:00Z": {0, 0},
		"2030-03-31T00:59:00Z": {0, 0},
		"2030-03-31T01:00:00Z": {0, 3}, // The clocks jump from 02:00 to 03:00.
	} {
		now, _ := time.Parse(time.RFC3339, at)
		if got := e.limitsAt(now); got != want {
			t.Errorf("at %s the limits are %v, want %v", at, got, want)
		}
	}
}
