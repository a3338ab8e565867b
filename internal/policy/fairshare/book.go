package fairshare

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// Inside the package, times are milliseconds since the epoch.
const (
	hourLength = int64(Grain / time.Millisecond)
	dayLength  = 24 * hourLength
	// lastSecond ends the year 9999.
	lastSecond = 253402300799
)

// millis keeps an absurd time from overflowing what is computed from it.
func millis(t time.Time) int64 {
	switch seconds := t.Unix(); {
	case seconds < 0:
		return 0
	case seconds > lastSecond:
		return lastSecond * 1000
	}
	return t.UnixMilli()
}

// Book holds finished use.
type Book map[Sheet]Hours

// Sheet names one day's use by the jobs that have the same parties.
type Sheet struct {
	// Day counts days since the epoch.
	Day int64
	backends.Credentials
}

// Hours holds the core-milliseconds of each hour of a day.
type Hours [24]int64

// Plus returns the sum of two days.
func (h Hours) Plus(more Hours) Hours {
	for i := range h {
		h[i] += more[i]
	}
	return h
}

// Charge splits a job over the hours that it spans. It takes at most the last [MaxWindow], and nothing from a job that
// ends before it begins.
func (b Book) Charge(who backends.Credentials, cores float64, began, ended time.Time) {
	end := millis(ended)
	for at := max(millis(began), end-MaxWindow.Milliseconds()); at < end && cores > 0; {
		sheet := Sheet{at / dayLength, who}
		hours := b[sheet]
		for at < end && at/dayLength == sheet.Day {
			next := min(at-at%hourLength+hourLength, end)
			hours[at%dayLength/hourLength] += int64(cores * float64(next-at))
			at = next
		}
		b[sheet] = hours
	}
}
