// Package period reads the two ends of a period as people write them on a command line.
package period

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Period is from one time until just before another, in seconds since the epoch. Zero is no bound.
type Period struct{ Since, Until int64 }

// Parse reads --since and --until, of which either may be empty. A day or a month is included whole at both ends.
func Parse(since, until string, now time.Time) (p Period, err error) {
	if since != "" {
		start, _, ok := read(since, now)
		if !ok {
			return p, refuse("--since", since)
		}
		p.Since = max(start.Unix(), 1)
	}
	if until != "" {
		_, end, ok := read(until, now)
		if !ok {
			return p, refuse("--until", until)
		}
		p.Until = max(end.Unix(), 1)
	}
	if p.Until != 0 && p.Until < p.Since {
		return p, errors.New("--until is before --since")
	}
	return p, nil
}

func refuse(option, text string) error {
	return fmt.Errorf("%s %q is not a time; write 2025-03, 2025-03-31, '2025-03-31 14:00', yesterday, or an age such as "+
		"12h, 7d or 4w", option, text)
}

// read returns the start and the end of what the text names.
func read(text string, now time.Time) (start, end time.Time, ok bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	switch text {
	case "NOW":
		return now, now.Add(time.Second), true
	case "TODAY":
		text = now.Format(time.DateOnly)
	case "YESTERDAY":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	for _, form := range []struct {
		layout       string
		months, days int
	}{
		{"2006-01", 1, 0}, {time.DateOnly, 0, 1}, {"20060102", 0, 1}, {"2006-01-02T15:04", 0, 0},
		{"2006-01-02T15:04:05", 0, 0}, {time.RFC3339, 0, 0},
	} {
		if t, err := time.ParseInLocation(form.layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, t.AddDate(0, form.months, form.days), true
		}
	}
	t, ok := readNumber(text, now)
	return t, t, ok
}

// readNumber reads an age, or seconds since the epoch.
func readNumber(text string, now time.Time) (time.Time, bool) {
	const day, leastStamp = 24 * 3600, 100_000_000
	digits := strings.TrimRight(text, "SMHDWY")
	n, err := strconv.ParseUint(digits, 10, 33)
	if err != nil {
		return now, false
	}
	if digits == text {
		return time.Unix(int64(n), 0), n >= leastStamp
	}
	unit := map[string]int64{"S": 1, "M": 60, "H": 3600, "D": day, "W": 7 * day, "Y": 365 * day}[text[len(digits):]]
	return time.Unix(now.Unix()-int64(n)*unit, 0), unit != 0
}

// String returns the period in words, in the local time zone.
func (p Period) String() string {
	stamp := func(seconds int64) string {
		if seconds == 0 {
			return ""
		}
		return time.Unix(seconds, 0).Format("2006-01-02 15:04")
	}
	return "from " + cmp.Or(stamp(p.Since), "the start") + " until " + cmp.Or(stamp(p.Until), "now")
}
