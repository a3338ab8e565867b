package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// EveryDay in a reservation's days stands for all seven.
	EveryDay = "all"
)

// timetable makes a reservation a standing one, once it has days.
type timetable struct {
	days                []string
	opens, closes, zone string
}

// repeat takes a closing time that is not after the opening time for one on the next day.
func (t *timetable) repeat() *backends.Timetable {
	if len(t.days) == 0 {
		return nil
	}
	repeat := &backends.Timetable{Opens: durationOf(t.opens), Closes: durationOf(t.closes), Zone: zoneNamed(t.zone)}
	if repeat.Closes <= repeat.Opens {
		repeat.Closes += day
	}
	for d := range repeat.Days {
		repeat.Days[d] = slices.Contains(t.days, EveryDay) || slices.Contains(t.days, time.Weekday(d).String()[:3])
	}
	return repeat
}

func weekday(value string) (string, error) {
	for d := range time.Weekday(7) {
		if len(value) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(value)) {
			return d.String()[:3], nil
		}
	}
	if strings.EqualFold(value, EveryDay) {
		return EveryDay, nil
	}
	return "", fmt.Errorf("%q is not one of Mon, Tue, Wed, Thu, Fri, Sat, Sun and %s", value, EveryDay)
}

// timeOfDay reads HH:MM or HH:MM:SS. Hours past 24 reach into the following days.
func timeOfDay(latest time.Duration) canonical {
	return func(value string) (string, error) {
		if strings.Count(value, ":") == 1 {
			value += ":00"
		}
		spelled, err := walltime(value)
		if err != nil || !strings.Contains(value, ":") || durationOf(spelled) > latest {
			return "", errors.New("give HH:MM or HH:MM:SS, up to " + translate.FormatTime(latest))
		}
		return spelled, nil
	}
}

func zoneName(value string) (string, error) {
	if _, err := time.LoadLocation(value); err != nil {
		return "", errors.New("give a zone that the server's host knows, such as Europe/Berlin")
	}
	return value, nil
}

// zones keeps each zone that has been read, since a policy is made anew with each directive.
var zones sync.Map

// zoneNamed returns the server's own zone for no name, or for one that its host no longer knows.
func zoneNamed(name string) *time.Location {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location)
	}
	zone, err := time.LoadLocation(cmp.Or(name, "Local"))
	if err != nil {
		return time.Local
	}
	zones.Store(name, zone)
	return zone
}
