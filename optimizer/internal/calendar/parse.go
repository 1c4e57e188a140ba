package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const windowExample = `"Mon-Fri 22:00-06:00" or "Sat,Sun 00:00-24:00"`

var (
	// A window ends with its hours, which is how a comma between days differs from one between windows.
	firstWindow = regexp.MustCompile(`^([^\d;]*)(\d{1,2}):(\d\d)\s*-\s*(\d{1,2}):(\d\d)(?:[\s,;]+|$)`)
	spacedDash  = regexp.MustCompile(`\s*-\s*`)
)

// Parse reads a zone's IANA name, windows such as "Mon-Fri 22:00-06:00", and
// freezes such as "2026-12-24" or "2026-12-20..2027-01-03".
func Parse(zone string, windows, freezes []string) (Calendar, error) {
	if zone = strings.TrimSpace(zone); strings.EqualFold(zone, "UTC") {
		zone = "UTC"
	}
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local {
		return Calendar{}, fmt.Errorf("unknown time zone %q: use an IANA name as it is spelled, such as Europe/Berlin", zone)
	}
	c := Calendar{zone: location}
	for rest := strings.Trim(strings.Join(windows, ","), ",; \t"); rest != ""; {
		parts := firstWindow.FindStringSubmatch(rest)
		if parts == nil {
			return Calendar{}, fmt.Errorf("cannot read the window %q: write it like %s", rest, windowExample)
		}
		w, err := parseWindow(parts)
		if err != nil {
			return Calendar{}, fmt.Errorf("cannot read the window %q: %w; write it like %s", w.text, err, windowExample)
		}
		c.windows, rest = append(c.windows, w), rest[len(parts[0]):]
	}
	for _, text := range freezes {
		if strings.TrimSpace(text) == "" {
			continue
		}
		f, err := parseFreeze(text)
		if err != nil {
			return Calendar{}, err
		}
		c.freezes = append(c.freezes, f)
	}
	return c, nil
}

func parseWindow(parts []string) (window, error) {
	w := window{text: strings.Trim(parts[0], ",; \t")}
	var startOK, endOK bool
	w.start, startOK = minuteOfDay(parts[2], parts[3])
	w.end, endOK = minuteOfDay(parts[4], parts[5])
	switch {
	case !startOK || !endOK || w.start == 24*60:
		return w, errors.New("there is no such time of day")
	case w.start == w.end:
		return w, errors.New("it ends as it starts")
	}
	spans := strings.Fields(strings.ReplaceAll(spacedDash.ReplaceAllString(parts[1], "-"), ",", " "))
	if len(spans) == 0 {
		spans = []string{"sun-sat"}
	}
	for _, span := range spans {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, last := weekday(from), weekday(to)
		if first < 0 || last < 0 {
			return w, fmt.Errorf("%q is no day of the week", span)
		}
		for day := first; day != last; day = (day + 1) % 7 {
			w.days[day] = true
		}
		w.days[last] = true
	}
	return w, nil
}

func minuteOfDay(hours, minutes string) (int, bool) {
	h, _ := strconv.Atoi(hours) // The pattern admits only digits.
	m, _ := strconv.Atoi(minutes)
	return h*60 + m, m < 60 && h*60+m <= 24*60
}

// weekday takes a day's name, or two letters of it or more. It gives -1 for anything else.
func weekday(name string) time.Weekday {
	for day := time.Sunday; day <= time.Saturday && len(name) >= 2; day++ {
		if strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(name)) {
			return day
		}
	}
	return -1
}

func parseFreeze(text string) (freeze, error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	f := freeze{strings.TrimSpace(first), strings.TrimSpace(last)}
	for _, date := range []string{f.first, f.last} {
		if _, err := time.Parse(time.DateOnly, date); err != nil {
			return f, fmt.Errorf("cannot read the freeze %q: write it like 2026-12-24 or 2026-12-20..2027-01-03", text)
		}
	}
	if f.last < f.first {
		return f, fmt.Errorf("the freeze %q ends before it starts: put the earlier date first", text)
	}
	return f, nil
}
