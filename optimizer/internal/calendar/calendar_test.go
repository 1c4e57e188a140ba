package calendar

import (
	"strings"
	"testing"
	"time"
)

func TestOpen(t *testing.T) {
	// In 2026 Berlin skips 02:00-03:00 on 29 March, and has it twice on 25 October. Both are Sundays.
	for _, c := range []struct {
		windows, freeze string
		open, closed    []string
	}{
		{"Mon-Fri 22:00-06:00", "", []string{"11-30T21:00", "12-05T04:59"}, []string{"11-30T20:59", "11-30T02:00", "12-05T05:00", "12-05T22:00"}},
		{"22:00-06:00", "", []string{"03-29T03:59", "10-25T04:59"}, []string{"03-29T04:00", "10-25T05:00"}},
		{"Sun 02:00-03:00", "", []string{"10-25T00:30", "10-25T01:30"}, []string{"03-29T00:59", "03-29T01:00", "10-25T02:00"}},
		{"sat, SUNDAY 0:00 - 24:00; Wed 12:00-13:00", "", []string{"12-04T23:00", "12-06T22:59", "12-02T11:00"}, []string{"12-06T23:00", "12-01T11:00"}},
		{"Fri-Mon 10:00-11:00", "", []string{"12-06T09:00", "12-07T09:00"}, []string{"12-08T09:00"}},
		{"", "2026-12-20 .. 2026-12-24", []string{"12-19T22:59", "12-24T23:00"}, []string{"12-19T23:00", "12-24T22:59"}},
	} {
		calendar, err := Parse("Europe/Berlin", strings.Split(c.windows, ","), []string{c.freeze})
		if err != nil {
			t.Fatal(err)
		}
		for want, moments := range map[bool][]string{true: c.open, false: c.closed} {
			for _, moment := range moments {
				at, _ := time.Parse(time.RFC3339, "2026-"+moment+":00Z")
				if calendar.Open(at) != want {
					t.Errorf("%s%s at %s UTC: open should be %t", c.windows, c.freeze, moment, want)
				}
			}
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range [][4]string{
		{"Mars/Olympus", "", "", "IANA"},
		{"Local", "", "", "IANA"},
		{"UTC", "Sat", "", "Mon-Fri 22:00-06:00"},
		{"UTC", "Mon 9-17", "", "Mon-Fri 22:00-06:00"},
		{"UTC", "Mon 9:00-5:00pm", "", "Mon-Fri 22:00-06:00"},
		{"UTC", "Mon 22:00-25:00", "", "no such time"},
		{"UTC", "10:00-10:00", "", "ends as it starts"},
		{"UTC", "T 10:00-11:00", "", "no day"},
		{"UTC", "", "01/02/2026", "2026-12-24"},
		{"UTC", "", "2026-02-30", "2026-12-24"},
		{"UTC", "", "2027-01-03..2026-12-20", "ends before"},
	} {
		if _, err := Parse(c[0], c[1:2], c[2:3]); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
