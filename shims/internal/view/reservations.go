package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/mauicfg"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// runningState is the state of a running job's reservation.
const runningState = "Running"

// Reservation is an administrator's or a job's claim on nodes, as showres lists it.
type Reservation struct {
	ID string
	// Start and End are those of its present or next period, in seconds since the epoch. A standing reservation comes
	// back until LastEnd. An end is zero if there is none.
	Start, End, LastEnd int64
	Hosts               []api.HostShare
	// attributes are those of an administrator's.
	attributes api.Attributes
	// state is "Running" or "Idle" for a job's, and empty for an administrator's.
	state        string
	nodes, cores int
}

func (r *Reservation) take(host string, cores int) {
	r.Hosts = append(r.Hosts, api.HostShare{Host: host, Cores: cores})
	r.nodes, r.cores = r.nodes+1, r.cores+cores
}

// AnswersTo reports whether id names the reservation. A job's has the job's id, with or without the server.
func (r *Reservation) AnswersTo(id string) bool {
	return r.ID == id || r.state != "" && r.ID == JobNumber(id)
}

// JobNumber returns a job's id without the server's name, as Maui and Moab print it.
func JobNumber(id string) string {
	short, _, _ := strings.Cut(id, ".")
	return short
}

// AdminReservation reads one of qmgr's reservations. The nodes are those of the native backend. It has no start if
// it is not in force and will not be.
func AdminReservation(object api.Object, nodes []api.Object) Reservation {
	get := object.Attributes.Get
	moment := func(name string) int64 { return int64(number(get(name))) }
	r := Reservation{
		ID: object.Name, Start: moment(api.AttrPeriodStart), End: moment(api.AttrPeriodEnd), LastEnd: moment(config.AttrEnd),
		attributes: object.Attributes,
	}
	named := map[string]bool{}
	for host := range strings.SplitSeq(get(api.AttrReservedHosts), ",") {
		named[host] = true
	}
	for _, node := range nodes {
		if named[node.Name] || named[""] {
			cores := number(node.Attributes.Get(config.AttrNP))
			r.take(node.Name, min(cores, cmp.Or(number(get(config.AttrCoresPerNode)), cores)))
		}
	}
	return r
}

// JobReservations returns one for each job that runs. The jobs need exec_host, start_time, Resource_List and
// Walltime.Remaining.
func JobReservations(jobs []api.Job, now int64) (all []Reservation) {
	for _, job := range jobs {
		get := job.Attributes.Get
		if !occupiesNodes(job) || get(pbs.AttrExecHost) == "" {
			continue
		}
		r := Reservation{ID: JobNumber(job.ID), Start: int64(number(get(pbs.AttrStartTime))), state: runningState}
		if walltime, _ := translate.Amount("walltime", get(pbs.ResourcePrefix+"walltime")); walltime > 0 {
			r.End = r.Start + walltime
			// A suspension moves the end. Anything less than that comes from rounding to seconds.
			const rounding = 2
			end := now + int64(number(get(pbs.AttrRemaining)))
			if end > r.End+rounding {
				r.End = end
			}
		}
		cores := map[string]int{}
		for part := range strings.SplitSeq(get(pbs.AttrExecHost), "+") {
			host, indices, _ := strings.Cut(part, "/")
			cores[host] += countCores(indices)
		}
		for _, host := range slices.Sorted(maps.Keys(cores)) {
			r.take(host, cores[host])
		}
		all = append(all, r)
	}
	return all
}

// PromisedReservation returns that of a waiting job with a forecast. How its cores divide among several hosts is not
// known.
func PromisedReservation(job api.Standing) Reservation {
	r := Reservation{
		ID: JobNumber(job.ID), Start: job.Forecast.Start, state: "Idle", nodes: job.Nodes, cores: job.Processors,
	}
	if job.Walltime > 0 {
		r.End = r.Start + job.Walltime
	}
	for _, host := range job.Forecast.Hosts {
		r.Hosts = append(r.Hosts, api.HostShare{Host: host})
	}
	if len(r.Hosts) == 1 {
		r.Hosts[0].Cores = job.Processors
	}
	return r
}

func (r *Reservation) kind() string {
	if r.state == "" {
		return "User"
	}
	return "Job"
}

// until returns the time from a moment to the reservation's end.
func (r *Reservation) until(from int64) string {
	if r.End == 0 {
		return unlimited
	}
	return span(r.End - from)
}

// ReservationMade writes the answer of setres.
func ReservationMade(w io.Writer, id string, hosts []string) {
	fmt.Fprintf(w, "reservation created\n\n\nreservation '%s' created on %s (%d tasks)\n", id,
		text.Count(len(hosts), "node"), len(hosts))
	for _, host := range hosts {
		fmt.Fprintf(w, "%s:1\n", host)
	}
	fmt.Fprint(w, "\n\n")
}

// ReservationTable writes the tables of showres.
type ReservationTable struct {
	Now      int64
	WithYear bool
	// EveryName repeats a node's name on each of its lines.
	EveryName bool
}

func (t ReservationTable) date(seconds int64) string {
	if t.WithYear {
		return time.Unix(seconds, 0).Format(time.ANSIC)
	}
	return date(seconds)
}

// Write gives each reservation a line.
func (t ReservationTable) Write(w io.Writer, all []Reservation) {
	const line = "%-18s %5s %1s %11s %11s %11s %4v/%-4v %s\n"
	fmt.Fprintf(w, "Reservations\n\n"+line+"\n", "ReservationID", "Type", "S", "Start", "End", "Duration", "N", "P",
		"StartTime")
	for _, r := range all {
		fmt.Fprintf(w, line, r.ID, r.kind(), cmp.Or(r.state, "-")[:1], span(r.Start-t.Now), r.until(t.Now), r.until(r.Start),
			r.nodes, r.cores, t.date(r.Start))
	}
	fmt.Fprintf(w, "\n%s located\n", text.Count(len(all), "reservation"))
}

// Diagnosis writes the table of diagnose -r, with whom each of the administrators' reservations admits.
func (t ReservationTable) Diagnosis(w io.Writer, all []Reservation) {
	const row = "%-20s %10s %3s %11s %11s %11s %4v %4v %4v\n"
	fmt.Fprintf(w, "Diagnosing Reservations\n"+row, "ResID", "Type", "Par", "StartTime", "EndTime", "Duration", "Node",
		"Task", "Proc")
	fmt.Fprintf(w, row, "-----", "----", "---", "---------", "-------", "--------", "----", "----", "----")
	active := 0
	for _, r := range all {
		tasks := r.cores
		switch r.state {
		case "":
			tasks = r.nodes
		case runningState:
			active += r.cores
		}
		fmt.Fprintf(w, row, r.ID, r.kind(), "ALL", span(r.Start-t.Now), r.until(t.Now), r.until(r.Start), r.nodes, tasks,
			r.cores)
		if r.state == "" {
			r.writeTerms(w)
		}
	}
	fmt.Fprintf(w, "\nActive Reserved Processors: %d\n", active)
}

func (r *Reservation) writeTerms(w io.Writer) {
	const midnight = "00:00:00"
	get := r.attributes.Get
	if get(config.AttrDays) != "" {
		fmt.Fprintln(w, "    Flags: STANDINGRES")
	}
	fmt.Fprintf(w, "    ACL: %s\n", Line(cmp.Or(mauicfg.AccessOf(r.attributes).String(), none)))
	fmt.Fprintf(w, "    Task Resources: PROCS: %s\n", cmp.Or(get(config.AttrCoresPerNode), "[ALL]"))
	fmt.Fprintf(w, "    Attributes (HostList='%s')\n", Line(cmp.Or(get(api.AttrReservedHosts), "ALL")))
	if get(config.AttrDays) != "" {
		fmt.Fprintf(w, "    SRAttributes (TaskCount: %d  StartTime: %s  EndTime: %s  Days: %s)\n", r.nodes,
			cmp.Or(get(config.AttrOpens), midnight), cmp.Or(get(config.AttrCloses), midnight), get(config.AttrDays))
	}
}

// claim is a reservation's part of one node.
type claim struct {
	*Reservation
	tasks string
}

func claimsByHost(all []Reservation) map[string][]claim {
	claims := map[string][]claim{}
	for i, r := range all {
		for _, share := range r.Hosts {
			tasks := "1" // An administrator's one task is all that it keeps of the node.
			if r.state != "" {
				tasks = cmp.Or(pbs.NonZero(int64(share.Cores)), "-")
			}
			claims[share.Host] = append(claims[share.Host], claim{&all[i], tasks})
		}
	}
	return claims
}

// ByNode gives a line to each reservation on each node.
func (t ReservationTable) ByNode(w io.Writer, all []Reservation) {
	const lead = "%20s  %9s %18s %10s %4s %11s %11s"
	fmt.Fprintf(w, "reservations on %s\n\n", t.date(t.Now))
	fmt.Fprintf(w, lead+" %20s\n\n", "NodeName", "Type", "ReservationID", "JobState", "Task", "Start", "Duration",
		"StartTime")
	claims := claimsByHost(all)
	for _, host := range slices.Sorted(maps.Keys(claims)) {
		name := host
		for _, c := range claims[host] {
			fmt.Fprintf(w, lead+"  %s\n", name, c.kind(), c.ID, cmp.Or(c.state, "N/A"), c.tasks, span(c.Start-t.Now),
				c.until(c.Start), t.date(c.Start))
			if !t.EveryName {
				name = ""
			}
		}
	}
	fmt.Fprintf(w, "%d nodes reserved\n", len(claims))
}
