package view

import (
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestReservationTables(t *testing.T) {
	now := time.Date(2031, 3, 4, 12, 0, 0, 0, time.Local).Unix()
	nodes := []api.Object{{Name: "n1", Attributes: attributes("np=4")}, {Name: "n2", Attributes: attributes("np=8")}}
	running := job("R", "exec_host=n1/0-1+n1/3", "start_time="+pbs.NonZero(now-60), "Resource_List.walltime=02:00:00")
	forecast := &api.Forecast{Start: now + 600, Hosts: []string{"n2"}}
	start := "period_start=" + pbs.NonZero(now+90000)
	all := append(JobReservations([]api.Job{job("C", "exec_host=n1/0"), running}, now),
		PromisedReservation(api.Standing{ID: "8.head", Nodes: 1, Processors: 8, Walltime: 60, Forecast: forecast}),
		AdminReservation(api.Object{Name: "SYSTEM.0", Attributes: attributes(start)}, nodes))
	var got strings.Builder
	ReservationTable{Now: now}.Write(&got, all)
	ReservationTable{Now: now}.ByNode(&got, all)
	checkForm(t, "reservations are listed by id and by node", got.String())
}
