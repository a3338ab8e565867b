package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	// granted is who with the QOS that the site gives it.
	granted *backends.Credentials
	// runs is how long it will run, in seconds.
	runs int64
}

// fit is what becomes of somebody's demand on the cluster.
type fit struct {
	request *translate.Request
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
	policy  backends.Policy
	exact   bool
	cluster *Cluster
	tasks   []task
	unfit   Listing
	notes   tally

	// idle is asked whether a job could start if it were alone, and checker and limits why not.
	idle    *sched.Scheduler
	checker *placement.Cluster
	limits  *quota.Ledger
}

func newWorkload(ctx context.Context, t *Trace, site *Site, cluster *Cluster) (*workload, error) {
	w := &workload{
		config: site.config, exact: site.options.ExactWalltimes, cluster: cluster, notes: slices.Clone(t.leftOut),
		checker: placement.NewCluster(cluster.nodes), limits: quota.NewLedger(),
	}
	w.policy = w.sitePolicy()
	alone := inOrder(&w.policy)
	alone.Allocation, alone.Reservations = backends.FirstFit, nil
	w.limits.SetRules(w.config.Limits())
	w.idle = sched.New(w.limits.Open(func() {}))
	w.idle.SetPolicy(alone)
	w.idle.SetNodes(cluster.nodes)
	type kind struct {
		*demand
		who *backends.Credentials
	}
	requests, fits, granted := map[*demand]fit{}, map[kind]*fit{}, map[*backends.Credentials]*backends.Credentials{}
	for i := range t.jobs {
		j := &t.jobs[i]
		if granted[j.who] == nil {
			granted[j.who] = new(*j.who)
			granted[j.who].QOS = w.config.GrantedQOS(*j.who)
		}
		if _, known := requests[j.demand]; !known {
			requests[j.demand] = w.read(j.demand)
		}
		k := kind{j.demand, j.who}
		if fits[k] == nil {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			fits[k] = w.try(requests[j.demand], granted[j.who])
		}
		w.admit(task{job: j, fit: fits[k], granted: granted[j.who], runs: j.ran})
	}
	return w, nil
}

// sitePolicy lets a queue's hosts and a reservation's count of nodes refer to nodes that the configuration lacks. It
// drops the fences that would leave a queue none of those.
func (w *workload) sitePolicy() backends.Policy {
	if !w.cluster.plain {
		return w.config.Policy()
	}
	site := *w.config
	for _, n := range w.cluster.nodes {
		site.Nodes = append(site.Nodes, &config.Node{Name: n.Name})
	}
	policy := site.Policy()
	for party, t := range policy.Treatments {
		if len(t.Features) > 0 || (t.Hosts != nil && len(t.Hosts) == 0) {
			w.notes.add(1, "queues replayed without their own nodes, for want of a nodes file")
			t.Hosts, t.Features = nil, nil
			policy.Treatments[party] = t
		}
	}
	return policy
}

// inOrder returns strict order of arrival, within a policy's fences and reservations.
func inOrder(p *backends.Policy) backends.Policy {
	fences := maps.Clone(p.Treatments)
	for party, t := range fences {
		fences[party] = backends.Treatment{
			Hosts: t.Hosts, Features: t.Features, Partitions: t.Partitions, Partition: t.Partition,
		}
	}
	return backends.Policy{
		WaitWeight: 1, Allocation: p.Allocation, Floating: p.Floating, Reservations: p.Reservations, Treatments: fences,
		Partitions: p.Partitions, NodeSets: p.NodeSets, LooseNodeSets: p.LooseNodeSets,
	}
}

func (w *workload) admit(t task) {
	if t.walltime > 0 {
		t.runs = min(t.runs, t.walltime)
	}
	if obstacle := w.obstacleOf(&t); obstacle != "" {
		w.unfit.add(t.problem(obstacle))
		return
	}
	if t.walltime == 0 && !w.exact {
		w.notes.add(1, "jobs without a walltime, which can hardly be backfilled")
	} else if t.runs < t.ran {
		w.notes.add(1, "jobs cut off at their walltime")
	}
	for _, change := range t.changes {
		w.notes.add(1, change)
	}
	if t.demand.held > 0 && t.cores != t.demand.held {
		w.notes.add(1, "jobs that get another number of cores than they held; see bare_nodes")
	}
	if t.who.QOS != "" && t.who.QOS != t.granted.QOS {
		w.notes.add(1, "jobs replayed without the QOS that they asked for, which the script does not give them")
	}
	if q := w.config.Queue(t.who.Queue); q == nil && len(w.config.Queues) > 0 {
		w.notes.add(1, "jobs in a queue that the script does not create, given no queue priority")
	} else if q != nil && w.config.BackendOf(q) != backends.Native {
		w.notes.add(1, "jobs in a queue for Slurm, run on the native nodes all the same")
	}
	w.tasks = append(w.tasks, t)
}

// obstacleOf adds the limits on time to what keeps a task's kind from ever running.
func (w *workload) obstacleOf(t *task) string {
	if t.obstacle != "" {
		return t.obstacle
	}
	demand := quota.Amounts{quota.Cores: int64(t.cores)}
	demand.SetWalltime(w.walltimeOf(t))
	if excess := w.limits.Excess(*t.granted, demand, quota.Hard); excess != nil {
		return excess.String()
	}
	return ""
}

// read returns a fit that has yet to be tried.
func (w *workload) read(d *demand) (f fit) {
	conventions := w.config.Server.Conventions().Conventions
	request, _, err := conventions.Parse(d.resources, translate.Torque)
	if err != nil && d.held > 0 {
		f.changes = append(f.changes, "jobs whose request qsub would refuse, replayed as the cores that they held")
		request, _, err = conventions.Parse([]translate.Resource{{Name: "procs", Value: strconv.Itoa(d.held)}},
			translate.Torque)
	}
	if err != nil {
		return fit{obstacle: err.Error()}
	}
	f.request = &request
	if w.cluster.plain && w.simplify(f.request) {
		f.changes = append(f.changes,
			"jobs replayed without their properties, GPUs or generic resources, for want of a nodes file")
	}
	if dropReservation(f.request, w.policy.Reservations) {
		f.changes = append(f.changes, "jobs replayed without their reservation, which the script does not create")
	}
	return f
}

// try offers a request to the idle cluster, for a second.
func (w *workload) try(f fit, who *backends.Credentials) *fit {
	if f.obstacle != "" {
		return &f
	}
	key, spec := backends.Key{}, specOf(who, f.request, time.Second)
	dropReservation(&spec.Request, nil)
	spec.Since = time.Unix(0, 0)
	w.idle.Add(key, spec)
	defer w.idle.Remove(key)
	if starts := w.idle.Pass(spec.Since).Starts; len(starts) > 0 {
		f.cores = coresOf(starts[0].Shares)
		return &f
	}
	fence := placement.FenceOf(&w.policy, new(w.policy.TreatmentOf(*who)), spec)
	excess := w.limits.Excess(*who, quota.DemandOf(&spec.Request), quota.Hard)
	switch findings, err := w.checker.CheckWithin(fence, &spec.Request); {
	case err != nil:
		f.obstacle = err.Error()
	case len(findings) > 0:
		f.obstacle = fmt.Sprintf("the nodes lack the %s that it asks for", findings[0].Subject)
	case excess != nil:
		f.obstacle = excess.String()
	case !w.limits.Binds(*who, quota.Hard):
		f.obstacle = "the nodes lack a resource that it asks for"
	case len(spec.Request.Generics()) == 0:
		f.obstacle = "any nodes that it could get come to more than its limits allow"
	default:
		f.obstacle = "the nodes lack a resource that it asks for, or come to more than its limits allow"
	}
	return &f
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
	if r.SiteValue(placement.NodeSetResource) != "" {
		r.Site = slices.DeleteFunc(r.Site, func(s translate.Resource) bool { return s.Name == placement.NodeSetResource })
		dropped = true
	}
	for _, generic := range r.Generics() {
		if _, known := w.policy.Floating[generic.Name]; !known {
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

// specOf takes every job to be rerunnable, which is the default, since logs do not say.
func specOf(who *backends.Credentials, request *translate.Request, walltime time.Duration) *backends.Spec {
	spec := &backends.Spec{
		User: who.User, Group: who.Group, Account: who.Account, Queue: who.Queue, QOS: who.QOS, Request: *request,
		Rerunnable: true,
	}
	spec.Request.Walltime = walltime
	return spec
}

func (w *workload) walltimeOf(t *task) time.Duration {
	if w.exact {
		return seconds(max(t.runs, 1))
	}
	return seconds(t.walltime)
}

// spec is what the gateway would hand the scheduler for a task.
func (w *workload) spec(index int) *backends.Spec {
	t := &w.tasks[index]
	spec := specOf(t.granted, t.request, w.walltimeOf(t))
	spec.ID, spec.Since, spec.Order = t.id, time.Unix(t.submit, 0), int64(index)
	spec.QueuePriority = cmp.Or(w.config.Queue(t.who.Queue), &config.Queue{}).Priority.Value
	return spec
}
