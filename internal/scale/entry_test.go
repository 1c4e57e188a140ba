package scale

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/node-optimizer/node-optimizer/internal/scale/probe"
)

const webEntry = `minimum_number_of_pods: 1
maximum_number_of_pods: 6
threshold: 40
check_interval: 15s
cooldown_period: 90s
enable_events: false
nginx: {statistic: median, consecutive_reads: 5, timeout: 2s}
hourly_config:
- {name: day, start_hour: 7, end_hour: 19, maximum_number_of_pods: 9}
`

func TestEntryAsPeopleTypeIt(t *testing.T) {
	want := &entry{
		Limits: limits{1, 6}, Threshold: 40, Interval: probe.Duration(15 * time.Second), Cooldown: probe.Duration(90 * time.Second),
		Hours: []hours{{Name: "day", Start: 7, End: 19, Limits: limits{0, 9}}}, TimeZone: "UTC", MaxStep: 1,
		Nginx: &probe.Nginx{
			Endpoint: "/stats/active_connections", Statistic: "median", Reads: 5,
			Pause: probe.Duration(2 * time.Second), RequestTimeout: probe.Duration(3 * time.Second),
		},
	}
	for name, text := range map[string]string{
		"clean":           webEntry,
		"Windows":         "\ufeff" + strings.ReplaceAll(webEntry, "\n", "\r\n\r\n"),
		"letter case":     strings.NewReplacer("threshold", "Threshold", "median", "MEDIAN", "nginx", "NGINX").Replace(webEntry),
		"YAML 1.1":        "---\n# web\n" + strings.NewReplacer("false", "no", ": 6", ": 6.0").Replace(webEntry),
		"a merged anchor": strings.Replace(webEntry, "{name: day,", "{<<: &day {name: day},", 1),
	} {
		got, err := parseEntry(text, defaults)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(entry{})); err != nil || diff != "" || got.warnings != nil {
			t.Errorf("%s: %v %v\n%s", name, err, got.warnings, diff)
		}
	}
}

func TestEntryWarnings(t *testing.T) {
	e, err := parseEntry(`threshold: 1
maximum_pods: 9
nginx: {}
sqs: {queues: [a], queue: b}
hourly_config: [{start_hour: 1, end: 5}, {start_hour: 4, end_hour: 4}]`, defaults)
	want := []string{
		`line 2: the unknown key "maximum_pods" is ignored`,
		`line 4: the unknown key "queue" is ignored`,
		`line 5: the unknown key "end" is ignored`,
		"hourly_config item 2 covers no hour; a whole day is 0 to 24",
		"the nginx probe is ignored, as sqs comes first",
	}
	if diff := cmp.Diff(want, e.warnings); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadEntries(t *testing.T) {
	const good = "threshold: 1\nnginx: {}\n"
	for text, want := range map[string]string{
		"":                                   "must be YAML with a threshold",
		"[a]":                                "must be YAML with a threshold",
		"a: b\n c: d":                        "line 2",
		"nginx: {}":                          "threshold",
		"threshold: .nan\nnginx: {}":         "above 0",
		"threshold: many":                    "line 1: expected a number",
		"threshold: 1\nnginx:":               "`nginx: {}`",
		good + "threshold: 2":                "already defined",
		good + "cooldown_period: 60":         "with its unit",
		good + "check_interval: -1s":         "not a length of time",
		good + "minimum_number_of_pods: 4":   "which is 3",
		good + "maximum_number_of_pods: 2.5": "whole number",
		good + "max_step: 0":                 "at least 1",
		good + "time_zone: Mars":             "Europe/Warsaw",
		good + "enable_events: maybe":        "true or false",
		good + "sqs: mail":                   "keys and values",
		good + "sqs: {queues: []}":           "at least one queue",
		good + strings.Repeat("# x\n", 9000): "over 32 KiB",

		good + "hourly_config: [{end_hour: 25}]":                           "0 to 24",
		good + "hourly_config: [{end_hour: 5, minimum_number_of_pods: 1}]": "inherits no limit",
		good + "redis: {hosts: [a]}":                                       "list_keys",
		good + "redis: {hosts: 'rediss://:hunter2@a'}":                     "expected a list",
		good + "redis: {hosts: ['rediss://:hunter2@a:b'], list_keys: [k]}": "host 1 is neither",
		"threshold: 1\nnginx: {statistic: p99}":                            "maximum, average or median",
		"threshold: 1\nnginx: {timeout: 1h}":                               "over a minute",
		"threshold: 1\nprometheus: {url: 'prometheus:9090', query: up}":    "server's address",
		"threshold: 1\nprometheus: {url: 'http://prometheus'}":             "query is missing",
	} {
		if _, err := parseEntry(text, defaults); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(webEntry)
	f.Add("a: &a [*a]\nthreshold: 1" + anyProbe)
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := parseEntry(text, defaults); err == nil {
			if wanted, _, _ := e.want(7, time.Time{}); wanted < 0 {
				t.Errorf("wants %d replicas", wanted)
			}
		}
	})
}
