package scale

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// model is the documented rules as one process that never stops would apply
// them. It shares no code with the scaler, and stores nothing.
type model struct {
	threshold, step, low, high int
	cooldown, interval         time.Duration

	zeros            int
	checked, stepped time.Time
}

func (m *model) entry() string {
	return fmt.Sprintf("threshold: %d\nmax_step: %d\nminimum_number_of_pods: %d\nmaximum_number_of_pods: %d\ncooldown_period: %s\ncheck_interval: %s",
		m.threshold, m.step, m.low, m.high, m.cooldown, m.interval) + anyProbe
}

// next returns the replicas after a turn. A negative reading is a failure.
func (m *model) next(now time.Time, reading, replicas int, settled bool) int {
	gap := now.Sub(m.checked)
	if gap.Seconds() < 0.9*m.interval.Seconds() {
		return replicas
	}
	m.checked = now
	if reading != 0 || gap > defaults.MaxReadingAge {
		m.zeros = 0
	}
	if reading == 0 {
		m.zeros++
	}
	if reading < 0 || !settled || replicas > 0 && now.Sub(m.stepped) < m.cooldown {
		return replicas
	}
	wanted := min(max((reading+m.threshold-1)/m.threshold, m.low), m.high)
	for range m.step {
		switch {
		case replicas < wanted:
			replicas, m.stepped = replicas+1, now
		case replicas > wanted && (replicas > 1 || m.zeros >= 5):
			replicas, m.stepped = replicas-1, now
		}
	}
	return replicas
}

func TestSeparateRunsDecideAsOneProcess(t *testing.T) {
	seen := map[Reason]int{}
	reachedZero := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := &model{
			threshold: 1 + random.IntN(20), step: 1 + random.IntN(3), low: random.IntN(5) / 3, high: 1 + random.IntN(6),
			cooldown: time.Duration(random.IntN(6)) * time.Minute, interval: time.Duration(random.IntN(3)) * time.Minute,
		}
		start := random.Int32N(8)
		cronJob := newWorld(t, start, map[string]string{"worker": m.entry()})
		loop := newWorld(t, start, map[string]string{"worker": m.entry()})
		process := loop.scaler(defaults)

		idle := false
		for turn := range 60 {
			gap := time.Duration(20+random.IntN(120)) * time.Second
			if random.IntN(20) == 0 {
				gap += time.Duration(random.IntN(40)) * time.Minute
			}
			idle = idle != (random.IntN(8) == 0)
			reading := random.IntN(100)
			if idle {
				reading = 0
			}
			text := strconv.Itoa(reading)
			if random.IntN(15) == 0 {
				reading, text = -1, "x"
			}
			replicas := cronJob.replicas("worker")
			available := max(0, replicas-random.Int32N(7)/6)
			for _, w := range []*world{cronJob, loop} {
				w.now = w.now.Add(gap)
				w.load(text)
				w.set("worker", replicas, available)
			}

			got := cronJob.pass(cronJob.scaler(defaults))
			if diff := cmp.Diff(loop.pass(process), got); diff != "" {
				t.Fatalf("seed %d, turn %d (-one process +separate runs):\n%s", seed, turn, diff)
			}
			if want := m.next(cronJob.now, reading, int(replicas), available == replicas); int(cronJob.replicas("worker")) != want {
				t.Fatalf("seed %d, turn %d: want %d replicas, got %+v\n%s", seed, turn, want, got[0], m.entry())
			}
			seen[got[0].Reason]++
			if got[0].Action == Down && got[0].To == 0 {
				reachedZero++
			}
		}
	}
	for _, reason := range []Reason{Load, Limit, Steady, NotDue, Settling, Cooldown, AwaitingZeros, ProbeFailed} {
		if seen[reason] < 20 || reachedZero < 20 {
			t.Errorf("the histories are too tame: %d decisions for %s, and %d to zero", seen[reason], reason, reachedZero)
		}
	}
}
