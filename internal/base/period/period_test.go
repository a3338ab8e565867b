package period

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	now := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	at := func(month time.Month, day, hour int) int64 {
		return time.Date(2025, month, day, hour, 0, 0, 0, time.UTC).Unix()
	}
	for _, tt := range []struct {
		since, until string
		want         Period
	}{
		{"", "", Period{}},
		{"2025-02", "2025-02", Period{at(2, 1, 0), at(3, 1, 0)}},
		{"20250301", "2025-03-01", Period{at(3, 1, 0), at(3, 2, 0)}},
		{" Yesterday", "today", Period{at(3, 9, 0), at(3, 11, 0)}},
		{"2025-03-01 14:00", "2025-03-01T18:00:00+02:00", Period{at(3, 1, 14), at(3, 1, 16)}},
		{"1w", "2h", Period{at(3, 3, 12), at(3, 10, 10)}},
		{"1740787200", "", Period{Since: at(3, 1, 0)}},
		{"last month", "Last  Month", Period{at(2, 1, 0), at(3, 1, 0)}},
		{"2025", "2025/3/1", Period{at(1, 1, 0), at(3, 2, 0)}},
		{"03/01/2025 14:00:00", "9:00", Period{at(3, 1, 14), at(3, 10, 9)}},
		{"Sat Mar  1 14:00:00 2025", "Sat Mar  1 15:00:00 UTC 2025", Period{at(3, 1, 14), at(3, 1, 15)}},
		{"2 days ago", "now-1day2h", Period{at(3, 8, 12), at(3, 9, 10)}},
		{"1mo", "60m", Period{at(2, 8, 12), at(3, 10, 11)}},
		{"@1740787200", "tomorrow", Period{at(3, 1, 0), at(3, 12, 0)}},
		{"99y", "1960-01-01", Period{1, 1}},
	} {
		if got, err := Parse(tt.since, tt.until, now); err != nil || got != tt.want {
			t.Errorf("Parse(%q, %q) = %v, %v; want %v", tt.since, tt.until, got, err, tt.want)
		}
	}
	for _, bad := range [][2]string{
		{"7", ""}, {"d", ""}, {"3dd", ""}, {"", "2025-02-30"}, {"-1d", ""}, {"1d", "2d"}, {"1400", ""}, {"1h30", ""},
		{"ago", ""}, {"31/03/2025", ""},
	} {
		if got, err := Parse(bad[0], bad[1], now); err == nil {
			t.Errorf("Parse(%q, %q) = %v, want an error", bad[0], bad[1], got)
		}
	}
}
