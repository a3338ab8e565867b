package simulate

import (
	"maps"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/translate"
)

type torqueReader struct {
	trace    *Trace
	progress *Progress
	history  accounting.History
	// widths holds the least number of cores of each host that jobs ran on.
	widths map[string]int
}

func (r *torqueReader) read(f *logfile.File) {
	for ended := range r.history.Jobs(f) {
		// Holds and dependencies are not in the log, so a job arrives when they had let it go.
		j := job{
			id:     ended.ID.String(),
			file:   ended.File,
			line:   ended.Line,
			submit: ended.Eligible.Unix(),
			who: r.trace.person(backends.Credentials{
				User: ended.User, Group: ended.Group, Account: ended.Account, Queue: ended.Queue, QOS: ended.AskedQOS(),
			}),
			waited: ended.Start.Unix() - ended.Eligible.Unix(),
			ran:    ended.End.Unix() - ended.Start.Unix(),
		}
		var asked []translate.Resource
		for _, resource := range ended.Asked() {
			if resource.Name == "walltime" {
				j.walltime, _ = translate.Amount(resource.Name, resource.Value)
			} else {
				asked = append(asked, resource)
			}
		}
		j.demand = r.trace.ask(ended.Cores, asked...)
		r.trace.jobs = append(r.trace.jobs, j)
		r.progress.read.Add(1)
		for _, host := range ended.Hosts {
			if host.Width > r.widths[host.Name] {
				r.widths[strings.Clone(host.Name)] = host.Width
			}
		}
	}
}

func (r *torqueReader) finish() {
	t, totals := r.trace, r.history.Totals()
	t.leftOut.add(totals.Withdrawn, "jobs deleted before they ran, left out")
	t.leftOut.add(totals.Unfinished, "jobs without an end record, left out")
	t.leftOut.add(totals.Reruns, "runs broken off for a rerun, left out")
	t.leftOut.add(totals.Repeats, "end records that came twice, counted once")
	t.nodesFrom = "inferred from the hosts that the log's jobs ran on"
	for _, name := range slices.SortedFunc(maps.Keys(r.widths), compareNames) {
		t.nodes = append(t.nodes, backends.Node{Name: name, Cores: r.widths[name]})
	}
}
