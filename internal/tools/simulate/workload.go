package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
	"github.com/pbsgate/pbsgate/translate"
)

// task is a job that the cluster can run.
type task struct {
	*job
	*fit
	// runs is how long it will run, in seconds.
	runs int64
}

// fit is what becomes of a demand on the cluster.
type fit struct {
	request translate.Request
	// cores is what the request takes of the idle cluster.
	cores int
	// obstacle says why the request can never run, or is empty.
	obstacle string
	// changes names each way in which the request differs from the demand.
	changes []string
}

// workload is the jobs of a trace as a site would take them.
type workload struct {
	config  *config.Config
	exact   bool
	cluster *Cluster
	tasks   []task
	unfit   Listing
	notes   tally

	// idle is asked whether a job could start if it were alone, and checker why not.
	idle    *sched.Scheduler
	checker *placement.Cluster
}

func newWorkload(ctx context.Context, t *Trace, site *Site, cluster *Cluster) (*workload, error) {
	w := &workload{
		config: site.config, exact: site.options.ExactWalltimes, cluster: cluster, notes: slices.Clone(t.leftOut),
		idle: sched.New(quota.NewLedger().Open(func() {})), checker: placement.NewCluster(cluster.nodes),
	}
	w.idle.SetPolicy(backends.Policy{WaitWeight: 1, Allocation: backends.FirstFit, Floating: w.config.Policy().Floating})
	w.idle.SetNodes(cluster.nodes)
	fits := map[*demand]*fit{}
	for i := range t.jobs {
		j := &t.jobs[i]
		if fits[j.demand] == nil {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			fits[j.demand] = w.fit(j.demand)
		}
		w.admit(j, fits[j.demand])
	}
	return w, nil
}

func (w *workload) admit(j *job, f *fit) {
	if f.obstacle != "" {
		w.unfit.add(j.problem(f.obstacle))
		return
	}
	runs := j.ran
	if j.walltime == 0 && !w.exact {
		w.notes.add(1, "jobs without a walltime, which can hardly be backfilled")
	} else if j.walltime > 0 && runs > j.walltime {
		runs = j.walltime
		w.notes.add(1, "jobs cut off at their walltime")
	}
	for _, change := range f.changes {
		w.notes.add(1, change)
	}
	if q := w.config.Queue(j.who.Queue); q == nil && len(w.config.Queues) > 0 {
		w.notes.add(1, "jobs in a queue that the script does not create, given no queue priority")
	} else if q != nil && w.config.BackendOf(q) != backends.Native {
		w.notes.add(1, "jobs in a queue for Slurm, run on the native nodes all the same")
	}
	w.tasks = append(w.tasks, task{j, f, runs})
}

func (w *workload) fit(d *demand) *fit {
	f, conventions := &fit{}, w.config.Server.Conventions().Conventions
	var err error
	f.request, _, err = conventions.Parse(d.resources, translate.Torque)
	if err != nil && d.held > 0 {
		f.changes = append(f.changes, "jobs whose request qsub would refuse, replayed as the cores that they held")
		f.request, _, err = conventions.Parse([]translate.Resource{{Name: "procs", Value: strconv.Itoa(d.held)}},
			translate.Torque)
	}
	if err != nil {
		return &fit{obstacle: err.Error()}
	}
	if w.cluster.plain && w.simplify(&f.request) {
		f.changes = append(f.changes,
			"jobs replayed without their properties, GPUs or generic resources, for want of a nodes file")
	}
	if dropReservation(&f.request, w.config.Policy().Reservations) {
		f.changes = append(f.changes, "jobs replayed without their reservation, which the script does not create")
	}
	w.try(f)
	if f.obstacle == "" && d.held > 0 && f.cores != d.held {
		f.changes = append(f.changes, "jobs that get another number of cores than they held; see bare_nodes")
	}
	return f
}

// try offers the request to the idle cluster.
func (w *workload) try(f *fit) {
	key, spec := backends.Key{}, &backends.Spec{Request: f.request}
	dropReservation(&spec.Request, nil)
	spec.Since = time.Unix(0, 0)
	w.idle.Add(key, spec)
	defer w.idle.Remove(key)
	if starts := w.idle.Pass(spec.Since).Starts; len(starts) > 0 {
		f.cores = coresOf(starts[0].Shares)
		return
	}
	switch findings, err := w.checker.Check(&spec.Request); {
	case err != nil:
		f.obstacle = err.Error()
	case len(findings) > 0:
		f.obstacle = fmt.Sprintf("the nodes lack the %s that it asks for", findings[0].Subject)
	default:
		f.obstacle = "the nodes lack a resource that it asks for"
	}
}

func coresOf(shares []placement.Share) (cores int) {
	for _, share := range shares {
		cores += share.Cores
	}
	return cores
}

// simplify drops what a cluster that is known only by its cores could not offer, and reports whether there was any.
func (w *workload) simplify(r *translate.Request) (dropped bool) {
	isUnknown := func(host string) bool {
		return !slices.ContainsFunc(w.cluster.nodes, func(n backends.Node) bool { return translate.SameHost(n.Name, host) })
	}
	if slices.ContainsFunc(r.Hosts, isUnknown) {
		r.Hosts, dropped = nil, true
	}
	for i := range r.Groups {
		g := &r.Groups[i]
		if g.Host != "" && isUnknown(g.Host) {
			g.Host, g.Spread, dropped = "", true, true
		}
		dropped = dropped || g.GPUs > 0 || len(g.Features) > 0
		g.GPUs, g.Features = 0, nil
	}
	floating := w.config.Policy().Floating
	for _, generic := range r.Generics() {
		if _, known := floating[generic.Name]; !known {
			r.Site = slices.DeleteFunc(r.Site, func(site translate.Resource) bool { return site == generic.Source })
			dropped = true
		}
	}
	return dropped
}

// dropReservation reports whether the request named a reservation other than the known ones.
func dropReservation(r *translate.Request, known []backends.Reservation) bool {
	before := len(r.Site)
	r.Site = slices.DeleteFunc(slices.Clone(r.Site), func(site translate.Resource) bool {
		return site.Name == "advres" &&
			!slices.ContainsFunc(known, func(k backends.Reservation) bool { return k.Name == site.Value })
	})
	return len(r.Site) < before
}

// spec is what the gateway would hand the scheduler for a task.
func (w *workload) spec(index int) *backends.Spec {
	t := &w.tasks[index]
	queue := cmp.Or(w.config.Queue(t.who.Queue), &config.Queue{})
	spec := &backends.Spec{
		ID: t.id, User: t.who.User, Group: t.who.Group, Account: t.who.Account, Queue: t.who.Queue,
		Request: t.request, Since: time.Unix(t.submit, 0), Order: int64(index), QueuePriority: queue.Priority.Value,
	}
	spec.Request.Walltime = seconds(t.walltime)
	if w.exact {
		spec.Request.Walltime = seconds(max(t.runs, 1))
	}
	return spec
}
