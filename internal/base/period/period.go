// Package period reads the two ends of a period as people write them on a command line.
package period

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	digits = "0123456789"
	// firstYear keeps a small number from being taken for a year.
	firstYear = 1960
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
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if text == "NOW" {
		return now, now.Add(time.Second), true
	}
	text = cmp.Or(map[string]string{
		"TODAY":      now.Format(time.DateOnly),
		"YESTERDAY":  now.AddDate(0, 0, -1).Format(time.DateOnly),
		"TOMORROW":   now.AddDate(0, 0, 1).Format(time.DateOnly),
		"THIS MONTH": now.Format("2006-01"),
		"LAST MONTH": now.AddDate(0, 0, -now.Day()).Format("2006-01"),
		"LAST WEEK":  "1W",
	}[text], text)
	if start, end, ok = readDate(text, now); ok {
		return start, end, true
	}
	const leastStamp = 100_000_000
	if stamp, err := strconv.ParseUint(strings.TrimPrefix(text, "@"), 10, 33); err == nil {
		return time.Unix(int64(stamp), 0), time.Unix(int64(stamp), 0), stamp >= leastStamp
	}
	start, ok = readAge(text, now)
	return start, start, ok
}

// readDate also takes the forms that qstat, the accounting logs and date print. A time of day alone is today's.
func readDate(text string, now time.Time) (start, end time.Time, ok bool) {
	if strings.Trim(text, digits+":") == "" && strings.Contains(text, ":") {
		text = now.Format(time.DateOnly) + " " + text
	}
	type form struct {
		layout       string
		months, days int
	}
	forms := []form{{"2006", 12, 0}, {"2006-1", 1, 0}, {"20060102", 0, 1}, {time.ANSIC, 0, 0}, {time.UnixDate, 0, 0}}
	for _, day := range []string{"2006-1-2", "2006/1/2", "1/2/2006"} {
		forms = append(forms, form{day, 0, 1})
		for _, clock := range []string{"15:04", "15:04:05", "15:04:05Z07:00", "15:04:05Z0700"} {
			forms = append(forms, form{day + " " + clock, 0, 0}, form{day + "T" + clock, 0, 0})
		}
	}
	for _, f := range forms {
		if t, err := time.ParseInLocation(f.layout, text, now.Location()); err == nil && t.Year() >= firstYear {
			return t, t.AddDate(0, f.months, f.days), true
		}
	}
	return now, now, false
}

// readAge reads "90M", "1H30M", "2 DAYS AGO" and sacct's "NOW-2DAYS".
func readAge(text string, now time.Time) (time.Time, bool) {
	text = strings.TrimPrefix(strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), "AGO"), "NOW-")
	age := int64(0)
	for rest := text; rest != ""; {
		afterCount := strings.TrimLeft(rest, digits)
		count, err := strconv.ParseUint(strings.TrimSuffix(rest, afterCount), 10, 32)
		rest = strings.TrimLeftFunc(afterCount, unicode.IsLetter)
		unit := secondsIn(strings.TrimSuffix(afterCount, rest))
		if err != nil || unit == 0 {
			return now, false
		}
		age += int64(count) * unit
	}
	return time.Unix(now.Unix()-age, 0), text != ""
}

// secondsIn takes the start of a unit's name, so that "M" is a minute and "MO" a month. It is zero for any other word.
func secondsIn(word string) int64 {
	const day = 24 * 3600
	for _, unit := range []struct {
		name    string
		seconds int64
	}{
		{"SECONDS", 1}, {"MINUTES", 60}, {"HOURS", 3600}, {"DAYS", day}, {"WEEKS", 7 * day}, {"MONTHS", 30 * day},
		{"YEARS", 365 * day},
	} {
		if word != "" && strings.HasPrefix(unit.name, word) {
			return unit.seconds
		}
	}
	return 0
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
