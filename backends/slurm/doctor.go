package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/translate"
)

// Diagnosis is the result of one of the checks of [Doctor].
type Diagnosis struct {
	// Subject is what was checked, and Text what was found.
	Subject, Text string
	// Cure says how to mend it. It is empty if nothing is wrong.
	Cure string
}

// Checks are what [Doctor] looks at besides the connection, the token and the backend's own partitions.
type Checks struct {
	// Queues are the backend's queues, by name.
	Queues map[string]Queue
	// Users are each tried with a held job, which is cancelled at once.
	Users []string
	// Listen is the server's attribute listen, or nil if there is no server.
	Listen *string
}

// Queue is what the jobs of a queue ask of Slurm.
type Queue struct {
	// Partition is empty for the backend's own.
	Partition string
	// Walltime is that of the longest job, or zero if it is not known.
	Walltime time.Duration
}

// Doctor checks a Slurm cluster as the backend would use it, up to the first fault that leaves the rest unknown.
func Doctor(ctx context.Context, o Options, checks Checks) []Diagnosis {
	d := &doctor{opts: o}
	self, err := d.accounts.ByUID(uint32(os.Geteuid()))
	if err != nil {
		return []Diagnosis{{"user", err.Error(), "run this as a user who has an account on this host"}}
	}
	d.client = rest.New(o.restConfig(self.Name))
	defer d.client.Close()
	if !d.checkService(ctx) || !d.checkController(ctx, self.Name) {
		return d.results
	}
	if o.Site.Partition != "" || len(checks.Queues) == 0 {
		d.checkPartition("partition", "backend "+o.Name+" partition", Queue{Partition: o.Site.Partition})
	}
	if o.Site.GPUPartition != "" {
		d.checkPartition("gpu_partition", "backend "+o.Name+" gpu_partition", Queue{Partition: o.Site.GPUPartition})
	}
	for _, name := range slices.Sorted(maps.Keys(checks.Queues)) {
		if q := checks.Queues[name]; q.Partition != "" {
			d.checkPartition("queue "+name, "queue "+name+" partition", q)
		} else {
			d.checkPartition("queue "+name, "backend "+o.Name+" partition", Queue{o.Site.Partition, q.Walltime})
		}
	}
	for _, user := range slices.Compact(slices.Sorted(slices.Values(checks.Users))) {
		d.checkUser(ctx, user)
	}
	if checks.Listen != nil {
		d.checkListener(ctx, *checks.Listen)
	}
	return d.results
}

const seeLog = "see slurmctld's log for the cause, and try again"

type doctor struct {
	opts       Options
	client     *rest.Client
	accounts   account.Directory
	partitions []rest.Partition
	// usable holds the partitions in use that have passed their check. The empty name is Slurm's default.
	usable  []string
	results []Diagnosis
}

func (d *doctor) pass(subject, format string, args ...any) {
	d.results = append(d.results, Diagnosis{Subject: subject, Text: fmt.Sprintf(format, args...)})
}

func (d *doctor) fail(subject, text, cure string) {
	d.results = append(d.results, Diagnosis{subject, text, cure})
}

func (d *doctor) checkService(ctx context.Context) bool {
	server, err := d.client.Ping(ctx)
	switch {
	case errors.Is(err, rest.ErrToken):
		d.fail("token", rest.Words(err), d.tokenCure())
	case errors.Is(err, rest.ErrVersion):
		d.fail("API version", rest.Words(err), "have slurmrestd serve v0.0.38 or one of v0.0.40 to v0.0.45, "+
			"at the url without any path, and leave the backend's api_version unset")
	case err != nil:
		d.fail("connection", rest.Words(err), "start slurmrestd with '-a rest_auth/jwt', or correct the backend's url or "+
			"ca_file, as in: qmgr -c 'set backend "+d.opts.Name+` url = "http://HOST:6820"'`)
	default:
		d.pass("connection", "slurmrestd answers at %s", d.opts.URL)
		d.pass("API version", "%s, of Slurm %s", server.APIVersion, server.Release)
	}
	return err == nil
}

// checkController asks a real question, because a ping shows the controller as down if it refuses the token.
func (d *doctor) checkController(ctx context.Context, self string) bool {
	var err error
	d.partitions, err = d.client.Partitions(ctx)
	switch {
	case errors.Is(err, rest.ErrToken), errors.Is(err, rest.ErrRejected):
		d.fail("token", "the controller refuses it for "+self+": "+rest.Words(err), d.tokenCure())
	case errors.Is(err, rest.ErrHungUp):
		d.fail("token or controller", rest.Words(err),
			"if 'scontrol ping' on the cluster shows the controller as down, start slurmctld; if not, "+d.tokenCure())
	case err != nil:
		d.fail("controller", rest.Words(err), "start slurmctld; 'scontrol ping' on slurmrestd's host must show it as up")
	default:
		d.pass("controller", "it answers")
		d.pass("token", "accepted for %s", self)
	}
	return err == nil
}

func (d *doctor) tokenCure() string {
	switch {
	case d.opts.JWTKey != "":
		return "make " + d.opts.JWTKey + " a copy of the file that jwt_key names in slurm.conf's AuthAltParameters, " +
			"readable by this user, and keep both hosts' clocks right"
	case d.opts.TokenFile != "":
		return "get a new token with 'scontrol token lifespan=SECONDS' and put it in the token_file; " +
			"one that came from SLURM_JWT is renewed by setting that anew and running 'pbsgate up'"
	case d.opts.TokenCommand != "":
		return "make the token_command print a valid token of this user's without asking anything, as 'scontrol token' does"
	}
	return fmt.Sprintf("qmgr -c 'set backend %s jwt_key = FILE', or set token_file or token_command", d.opts.Name)
}

// checkPartition checks that the longest job of q can start. setter is the qmgr object and attribute that choose its
// partition.
func (d *doctor) checkPartition(subject, setter string, q Queue) {
	// Slurm takes a list, and starts the job in any partition of it that can.
	var found []rest.Partition
	var all []string
	wanted := strings.Split(q.Partition, ",")
	for _, p := range d.partitions {
		all = append(all, p.Name)
		if slices.Contains(wanted, p.Name) || (q.Partition == "" && p.Default) {
			found = append(found, p)
		}
	}
	choose := fmt.Sprintf("qmgr -c 'set %s = NAME', with one of: %s", setter, strings.Join(all, ", "))
	limit := time.Duration(minutesIn(q.Walltime)) * time.Minute
	fits := slices.IndexFunc(found, func(p rest.Partition) bool { return p.Up && (p.MaxTime == 0 || limit <= p.MaxTime) })
	switch {
	case q.Partition == "" && len(found) == 0:
		d.pass(subject,
			"it uses Slurm's default partition, which Slurm does not name; set partition to have its limits checked")
	case len(found) < len(wanted):
		d.fail(subject, "Slurm has no partition "+q.Partition, choose)
		return
	case fits >= 0 && found[fits].MaxTime == 0:
		d.pass(subject, "partition %s is up, with no time limit", found[fits].Name)
	case fits >= 0:
		d.pass(subject, "partition %s is up, for jobs of up to %s", found[fits].Name,
			translate.FormatTime(found[fits].MaxTime))
	case !found[0].Up:
		d.fail(subject, "partition "+found[0].Name+" is not up",
			fmt.Sprintf("'scontrol update PartitionName=%s State=UP', or %s", found[0].Name, choose))
		return
	default:
		most := translate.FormatTime(found[0].MaxTime)
		text := fmt.Sprintf("it takes jobs of %s, but partition %s starts none above %s", translate.FormatTime(limit),
			found[0].Name, most)
		const cure = "qmgr -c 'set %s resources_max.walltime = %s', with no default above that, or %s"
		d.fail(subject, text, fmt.Sprintf(cure, subject, most, choose))
	}
	d.usable = append(d.usable, q.Partition)
}

// checkUser submits a job, since the API has no other way to ask whether the controller knows a user.
func (d *doctor) checkUser(ctx context.Context, user string) {
	subject := "user " + user
	if _, err := d.accounts.ByName(user); err != nil {
		d.fail(subject, "not known here: "+err.Error(),
			"give the user an account on this host, with the name that they have on the Slurm cluster")
		return
	}
	job, err := d.submitTrial(ctx, user)
	switch {
	case errors.Is(err, rest.ErrToken), errors.Is(err, rest.ErrHungUp):
		d.fail(subject, "Slurm does not let the token act for them, or a submit plugin refuses their job: "+rest.Words(err),
			"give the user an account on the controller's host; to serve other users than its own, the backend needs "+
				"jwt_key, or a token of root or SlurmUser")
	case errors.Is(err, rest.ErrRejected):
		d.fail(subject, err.Error(), "give the user an account on the controller's host and the nodes, "+
			"and where Slurm enforces accounting, 'sacctmgr add user "+user+" account=ACCOUNT'")
	case err != nil:
		d.fail(subject, "Slurm does not take a job of theirs now: "+rest.Words(err), seeLog)
	default:
		if err := d.client.Cancel(context.WithoutCancel(ctx), user, job); err != nil {
			d.fail(subject, "their trial job cannot be cancelled: "+err.Error(),
				fmt.Sprintf("'scancel %d', and let DELETE requests through to slurmrestd", job.ID))
			return
		}
		d.pass(subject, "known here and to Slurm")
	}
}

// submitTrial goes through the partitions in use, since some may be closed to the user.
func (d *doctor) submitTrial(ctx context.Context, user string) (_ rest.Job, err error) {
	var id int64
	partitions := slices.Compact(slices.Sorted(slices.Values(d.usable)))
	if len(partitions) == 0 {
		partitions = []string{""}
	}
	for _, partition := range partitions {
		job := translate.SlurmJob{
			Name: "pbsgate-doctor", Partition: partition, Minutes: 1,
			Parts: []translate.SlurmPart{{Tasks: 1, CPUsPerTask: 1}},
		}
		id, err = d.client.Submit(ctx, user, rest.Submission{Job: job, Script: "#!/bin/sh\n"})
		if !errors.Is(err, rest.ErrRejected) {
			break
		}
	}
	if err != nil {
		return rest.Job{}, err
	}
	return d.client.ReadBack(ctx, user, id)
}

func (d *doctor) checkListener(ctx context.Context, jobListen string) {
	const subject = "listen"
	nodes, err := d.client.Nodes(ctx)
	if err != nil {
		d.fail(subject, "Slurm's nodes cannot be listed: "+rest.Words(err), seeLog)
		return
	}
	const cure = "qmgr -c 'set server listen = HOST:PORT', with a free port and a name by which the nodes reach this host"
	remote := firstRemoteNode(ctx, d.opts.URL, nodes)
	switch host, _, _ := net.SplitHostPort(jobListen); {
	case jobListen != "" && !isThisHost(ctx, host):
		d.fail(subject, host+" is not an address of this host, so the server cannot listen on it", cure)
	case remote == "":
		d.pass(subject, "Slurm's nodes are on this host, and reach the server at %s",
			cmp.Or(jobListen, "the loopback address"))
	case jobListen == "" || isLoopback(ctx, host):
		d.fail(subject, "the server listens on the loopback address only, so jobs on other hosts, such as "+remote+
			", run but cannot use qsub or qstat", cure)
	default:
		d.pass(subject, "jobs on other hosts are sent to %s", jobListen)
	}
}
