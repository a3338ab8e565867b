package view

import (
	"fmt"
	"io"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Cores returns the number of cores in an opening.
func Cores(opening api.Opening) (cores int) {
	for _, share := range opening.Hosts {
		cores += share.Cores
	}
	return cores
}

// Backfill writes showbf's windows. Verbose names the nodes under each.
func Backfill(w io.Writer, o *api.Openings, verbose bool) {
	fmt.Fprintf(w, "backfill window (user: '%s' group: '%s' partition: ALL) %s\n\n", cell(o.User), cell(o.Group),
		date(o.Time))
	if len(o.Openings) == 0 {
		fmt.Fprintln(w, "no procs available")
	}
	for _, opening := range o.Openings {
		cores, noun := Cores(opening), "procs"
		if cores == 1 {
			noun = "proc"
		}
		if opening.Duration == 0 {
			fmt.Fprintf(w, "%3d %s available with no timelimit\n", cores, noun)
		} else {
			fmt.Fprintf(w, "%3d %s available for   %11s\n", cores, noun, span(opening.Duration))
		}
		if verbose {
			for _, share := range opening.Hosts {
				fmt.Fprintf(w, "    node %s has %s, %d MB and %s\n", cell(share.Host), text.Count(share.Cores, "proc"),
					mebibytes(share.Memory), text.Count(share.GPUs, "GPU"))
			}
		}
	}
	fmt.Fprintln(w)
}

// BackfillByNode writes the table of showbf -S: for each node, the longest time for which it has so much to give.
func BackfillByNode(w io.Writer, o *api.Openings) {
	type vacancy struct {
		api.HostShare
		duration int64
	}
	var hosts []string
	vacancies := map[string][]vacancy{}
	for _, opening := range o.Openings {
		for _, share := range opening.Hosts {
			list := vacancies[share.Host]
			if len(list) == 0 {
				hosts = append(hosts, share.Host)
			} else if list[len(list)-1].HostShare == share {
				list = list[:len(list)-1]
			}
			vacancies[share.Host] = append(list, vacancy{share, opening.Duration})
		}
	}
	const row = "%20s %5v %6v %7v   %14s\n"
	fmt.Fprintf(w, row, "HostName", "Procs", "Memory", "GPUs", "Time Available")
	fmt.Fprintf(w, row, "----------", "-----", "------", "-------", "--------------")
	for _, host := range hosts {
		for _, v := range vacancies[host] {
			fmt.Fprintf(w, row, cell(host), v.Cores, mebibytes(v.Memory), v.GPUs, limit(v.duration))
		}
	}
}
