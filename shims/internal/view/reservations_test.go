package view

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestReservationTables(t *testing.T) {
	now := time.Date(2031, 3, 4, 12, 0, 0, 0, time.Local).Unix()
	nodes := []api.Object{{Name: "n1", Attributes: attributes("np=4")}, {Name: "n2", Attributes: attributes("np=8")}}
	all := append(
		JobReservations(
			[]api.Job{
				job("C", "exec_host=n1/0"),
				job("R", "exec_host=n1/0-1+n1/3", "start_time="+pbs.NonZero(now-60), "Resource_List.walltime=02:00:00"),
			},
			now,
		),
		PromisedReservation(
			api.Standing{
				ID:         "8.head",
				Nodes:      1,
				Processors: 8,
				Walltime:   60,
				Forecast:   &api.Forecast{Start: now + 600, Hosts: []string{"n2"}},
			},
		),
		AdminReservation(api.Object{Name: "SYSTEM.0", Attributes: attributes("start=" + pbs.NonZero(now+90000))}, nodes),
	)
	var got strings.Builder
	ReservationTable{Now: now}.Write(&got, all)
	ReservationTable{Now: now}.ByNode(&got, all)
	want := `Reservations

ReservationID       Type S       Start         End    Duration    N/P    StartTime

7                    Job R   -00:01:00     1:59:00     2:00:00    1/3    Tue Mar  4 11:59:00
8                    Job I    00:10:00    00:11:00    00:01:00    1/8    Tue Mar  4 12:10:00
SYSTEM.0            User -  1:01:00:00    INFINITY    INFINITY    2/12   Wed Mar  5 13:00:00

3 reservations located
reservations on Tue Mar  4 12:00:00

            NodeName       Type      ReservationID   JobState Task       Start    Duration            StartTime

                  n1        Job                  7    Running    3   -00:01:00     2:00:00  Tue Mar  4 11:59:00
                           User           SYSTEM.0        N/A    1  1:01:00:00    INFINITY  Wed Mar  5 13:00:00
                  n2        Job                  8       Idle    8    00:10:00    00:01:00  Tue Mar  4 12:10:00
                           User           SYSTEM.0        N/A    1  1:01:00:00    INFINITY  Wed Mar  5 13:00:00
2 nodes reserved
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
