package submit

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"
)

// startTime turns the value of -a into seconds since the epoch.
func (d *draft) startTime(text string) (string, error) {
	start, err := ParseStartTime(text, time.Now().In(Zone(d.LookupEnv("TZ"))))
	return strconv.FormatInt(max(start.Unix(), 0), 10), err
}

// ParseStartTime reads [[[[CC]YY]MM]DD]hhmm[.SS]. A time without a year is the next one that fits.
func ParseStartTime(text string, now time.Time) (time.Time, error) {
	digits, second, dotted := strings.Cut(text, ".")
	if !dotted {
		second = "00"
	}
	if !madeOf(digits+second, "0123456789") || len(second) != 2 || len(digits)%2 != 0 || len(digits) < 4 ||
		len(digits) > 12 {
		return time.Time{}, errors.New("write [[[[CC]YY]MM]DD]hhmm[.SS], such as 1730 or 203012241730")
	}
	layout := "200601021504"
	if len(digits) == 10 {
		layout = layout[2:]
	}
	dated := len(digits) == len(layout)
	// Eight years hold every day of the calendar, the 29th of February included.
	for days := range 8 * 366 {
		day := time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC).Format(layout)
		start, err := time.ParseInLocation(layout+"05", day[:len(layout)-len(digits)]+digits+second, now.Location())
		if err == nil && (dated || !start.Before(now.Truncate(time.Second))) {
			return start, nil
		}
		if dated {
			break
		}
	}
	return time.Time{}, errors.New("there is no such date or time of day")
}

// Zone reads a value of TZ as the C library does. Go by itself takes a POSIX rule such as EST5 for UTC.
func Zone(name string, set bool) *time.Location {
	if !set {
		return time.Local
	}
	name = strings.TrimPrefix(name, ":")
	if zone, err := time.LoadLocation(name); err == nil {
		return zone
	}
	data := zoneFile(name)
	if strings.HasPrefix(name, "/") {
		data, _ = os.ReadFile(name) // A zone that cannot be read is UTC.
	}
	if zone, err := time.LoadLocationFromTZData(name, data); err == nil {
		return zone
	}
	return time.UTC
}

// zoneFile returns a TZif file (RFC 8536) with no transitions, so that the rule in its footer covers all time.
func zoneFile(rule string) []byte {
	// After the version come 15 unused bytes and six counts: all zero but one time type and four bytes of names.
	counts := strings.Repeat("\x00", 15+4*4) + "\x00\x00\x00\x01" + "\x00\x00\x00\x04"
	block := "TZif2" + counts + "\x00\x00\x00\x00\x00\x00" + "UTC\x00"
	return []byte(block + block + "\n" + rule + "\n")
}
