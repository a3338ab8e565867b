package shims

import (
	"strings"
	"testing"
	"time"
)

// A time that setres takes means the same when it is written in full, and one from now is not in the past.
func FuzzMauiTime(f *testing.F) {
	for _, seed := range []string{"NOW", "+1:00:00:30", "8", "23:59:59_2/29/28", "_12/31", "0_1/1/1970", "+99999999999"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 4, 5, 6, 7, 0, time.FixedZone("", 3600))
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseMauiTime(text, now)
		if err != nil {
			return
		}
		if strings.HasPrefix(text, "+") && at.Before(now) {
			t.Errorf("%v is in the past", at)
		}
		full := at.Format("15:04:05_01/02/2006")
		if again, err := parseMauiTime(full, now); !again.Equal(at) {
			t.Errorf("%v, but %s is %v (%v)", at, full, again, err)
		}
	})
}
