package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// stateCounts reads an object's state_count, "Transit:0 Queued:1 ...".
func stateCounts(object api.Object) map[string]int {
	counts := map[string]int{}
	for field := range strings.FieldsSeq(object.Attributes.Get(config.AttrStateCount)) {
		state, count, _ := strings.Cut(field, ":")
		counts[state] = number(count)
	}
	return counts
}

func flag(object api.Object, name, yes, no string) string {
	if object.Attributes.Get(name) == "True" {
		return yes
	}
	return no
}

// QueueLimits writes the table of qstat -q, where held and waiting jobs count as queued.
func QueueLimits(w io.Writer, server string, queues []api.Object, unit SizeUnit) {
	fmt.Fprintf(w, "\nserver: %s\n\n", server)
	fmt.Fprintln(w, "Queue            Memory CPU Time Walltime Node  Run Que Lm  State")
	fmt.Fprintln(w, "---------------- ------ -------- -------- ----  --- --- --  -----")
	var allRunning, allQueued int
	for _, queue := range queues {
		get, counts := queue.Attributes.Get, stateCounts(queue)
		running, queued := counts["Running"], counts["Queued"]+counts["Held"]+counts["Waiting"]
		allRunning += running
		allQueued += queued
		fmt.Fprintf(w, "%-16.16s %6s %8s %8s %5s %3d %3d %2s   %s %s\n", queue.Name,
			cmp.Or(unit.convert(get(config.AttrResourcesMax+".mem")), "--  "),
			cmp.Or(get(config.AttrResourcesMax+".cput"), "--   "), cmp.Or(get(config.AttrResourcesMax+".walltime"), "--   "),
			cmp.Or(get(config.AttrResourcesMax+".nodect"), "-- "), running, queued, cmp.Or(get(config.AttrMaxRunning), "--"),
			flag(queue, config.AttrEnabled, "E", "D"), flag(queue, config.AttrStarted, "R", "S"))
	}
	fmt.Fprintf(w, "%47s----- -----\n%47s%5d %5d\n", "", "", allRunning, allQueued)
}

// QueueCounts writes the table of qstat -Q.
func QueueCounts(w io.Writer, queues []api.Object) {
	fmt.Fprintln(w, "Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt")
	fmt.Fprintln(w, "----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---")
	for _, queue := range queues {
		get, n := queue.Attributes.Get, stateCounts(queue)
		fmt.Fprintf(w, "%-16s %5d %6d %5s %5s %5d %5d %5d %5d %5d %5d %.1s %5d\n", queue.Name,
			number(get(config.AttrMaxRunning)), number(get(config.AttrTotalJobs)),
			flag(queue, config.AttrEnabled, "yes", "no"), flag(queue, config.AttrStarted, "yes", "no"),
			n["Queued"], n["Running"], n["Held"], n["Waiting"], n["Transit"], n["Exiting"],
			cmp.Or(get(config.AttrQueueType), "-"), n["Complete"])
	}
}

// ServerCounts writes the table of qstat -B.
func ServerCounts(w io.Writer, servers []api.Object) {
	fmt.Fprintln(w, "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    ")
	fmt.Fprintln(w, "----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------")
	for _, server := range servers {
		get, n := server.Attributes.Get, stateCounts(server)
		fmt.Fprintf(w, "%-16.16s %5d %5d %5d %5d %5d %5d %5d %5d %5d %-10s\n", server.Name,
			number(get(config.AttrMaxRunning)), number(get(config.AttrTotalJobs)), n["Queued"], n["Running"], n["Held"],
			n["Waiting"], n["Transit"], n["Exiting"], n["Complete"], get(config.AttrServerState))
	}
}
