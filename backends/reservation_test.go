package backends

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
)

func TestPeriodsFollowTheClockOnTheWall(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const day = 24 * time.Hour
	daily, weekdays := [7]bool{true, true, true, true, true, true, true}, [7]bool{1: true, true, true, true, true}
	// Summer time begins on Sunday, 30 March 2031, and ends on Sunday, 26 October.
	spring, autumn := time.Date(2031, 3, 29, 12, 0, 0, 0, berlin), time.Date(2031, 10, 25, 12, 0, 0, 0, berlin)
	for _, tt := range []struct {
		name      string
		from, end time.Time
		repeat    Timetable
		want      []string
	}{
		{"office hours move with summer time", spring, time.Time{},
			Timetable{Days: daily, Opens: 8 * time.Hour, Closes: 17 * time.Hour},
			[]string{"Sat 07:00 for 9h0m0s", "Sun 06:00 for 9h0m0s", "Mon 06:00 for 9h0m0s"}},
		{"a night is an hour longer in autumn", autumn, time.Time{},
			Timetable{Days: daily, Opens: 22 * time.Hour, Closes: day + 6*time.Hour},
			[]string{"Sat 20:00 for 9h0m0s", "Sun 21:00 for 8h0m0s"}},
		{"a weekend has begun", spring, time.Time{},
			Timetable{Days: [7]bool{time.Friday: true}, Opens: 18 * time.Hour, Closes: 3*day + 6*time.Hour},
			[]string{"Fri 17:00 for 59h0m0s", "Fri 16:00 for 60h0m0s"}},
		{"whole days are joined", spring, time.Time{},
			Timetable{Days: weekdays, Closes: day},
			[]string{"Sun 22:00 for 120h0m0s"}},
		{"without a gap there is no end", spring, time.Time{},
			Timetable{Days: daily, Closes: day},
			[]string{"for good"}},
		{"the reservation's end cuts a period", spring, spring.Add(time.Hour),
			Timetable{Days: daily, Opens: 8 * time.Hour, Closes: 17 * time.Hour},
			[]string{"Sat 07:00 for 5h0m0s"}},
	} {
		tt.repeat.Zone = berlin
		r := Reservation{End: tt.end, Repeat: &tt.repeat}
		var got []string
		for p := range r.Periods(tt.from, tt.from.Add(day)) {
			if p.End.IsZero() {
				got = append(got, "for good")
			} else {
				got = append(got, p.Start.UTC().Format("Mon 15:04 for ")+p.End.Sub(p.Start).String())
			}
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.name, diff)
		}
	}
}
