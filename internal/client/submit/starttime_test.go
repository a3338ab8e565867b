package submit

import (
	"testing"
	"time"
)

func TestStartTime(t *testing.T) {
	now := time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"1400":          "2030-01-31 14:00:00",
		"1000.30":       "2030-02-01 10:00:30",
		"301000":        "2030-03-30 10:00:00",
		"01011000":      "2031-01-01 10:00:00",
		"02291000":      "2032-02-29 10:00:00",
		"3701021530.45": "2037-01-02 15:30:45",
		"202001010000":  "2020-01-01 00:00:00",
	} {
		if got, err := ParseStartTime(text, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("ParseStartTime(%s) = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "noon", "930", "2560", "1200.5", "1200.61", "321200", "02301200", "204002301200"} {
		if got, err := ParseStartTime(text, now); err == nil {
			t.Errorf("ParseStartTime(%q) = %v, want an error", text, got)
		}
	}
}

func TestZoneReadsPOSIXRules(t *testing.T) {
	summer := time.Date(2030, time.July, 1, 0, 0, 0, 0, time.UTC)
	for rule, hours := range map[string]int{"EST5": -5, "CET-1CEST,M3.5.0,M10.5.0/3": 2, "": 0, "nonsense": 0} {
		if _, offset := summer.In(Zone(rule, true)).Zone(); offset != hours*3600 {
			t.Errorf("TZ=%s is %d seconds from UTC, want %d hours", rule, offset, hours)
		}
	}
}
