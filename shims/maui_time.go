package shims

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/translate"
)

var errMauiTime = errors.New("write HH[:MM[:SS]][_MO[/DD[/YY]]], or +[[[DD:]HH:]MM:]SS for a time from now")

func parseSpan(text string) (time.Duration, error) {
	seconds, ok := translate.Amount("walltime", text)
	if !ok {
		return 0, errors.New("write [[[DD:]HH:]MM:]SS")
	}
	return time.Duration(seconds) * time.Second, nil
}

// parseMauiTime reads a time as setres takes it. What the date leaves out is today's, in now's zone.
func parseMauiTime(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if span, relative := strings.CutPrefix(text, "+"); relative {
		d, err := parseSpan(span)
		return now.Add(d), err
	}
	clock, date, dated := strings.Cut(text, "_")
	var hour, minute, second int
	year, month, day := now.Year(), int(now.Month()), now.Day()
	if (clock != "" || !dated) && !scanNumbers(clock, ":", &hour, &minute, &second) ||
		dated && !scanNumbers(date, "/", &month, &day, &year) {
		return time.Time{}, errMauiTime
	}
	if year < 100 {
		year += 2000
	}
	at := time.Date(year, time.Month(month), day, hour, minute, second, 0, now.Location())
	// Date takes the 31st of April for the 1st of May.
	normalised := [...]int{int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second()}
	if normalised != [...]int{month, day, hour, minute, second} {
		return time.Time{}, errors.New("there is no such time")
	}
	return at, nil
}

// scanNumbers fills as many of the places as the text has fields.
func scanNumbers(text, separator string, places ...*int) bool {
	for i, field := range strings.Split(text, separator) {
		n, err := strconv.ParseUint(field, 10, 13)
		if err != nil || i == len(places) {
			return false
		}
		*places[i] = int(n)
	}
	return true
}
