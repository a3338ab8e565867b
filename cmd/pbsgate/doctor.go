package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

type doctorCommand struct {
	User  []string `placeholder:"NAME"`
	Job   bool
	Wait  time.Duration `default:"5m"`
	Slurm slurmFlags    `embed:""`
}

// checkup prints each result as it comes, since a check may take long.
type checkup struct{ failed bool }

func (c *checkup) print(backend string, results ...slurm.Diagnosis) {
	for _, d := range results {
		if d.Cure == "" {
			fmt.Printf("ok    %s: %s: %s\n", backend, d.Subject, d.Text)
		} else {
			c.failed = true
			fmt.Printf("FAIL  %s: %s: %s\n      To mend it: %s\n", backend, d.Subject, d.Text, d.Cure)
		}
	}
}

func (c *doctorCommand) Run(ctx context.Context) error {
	self, err := new(account.Directory).ByUID(uint32(os.Geteuid()))
	if err != nil {
		return err
	}
	var results checkup
	users := append([]string{self.Name}, c.User...)
	switch {
	case c.Slurm.URL != "" && c.Job:
		err = errors.New("--job runs its jobs through a server, so it does not go with --slurm")
	case c.Slurm.URL != "":
		err = results.slurmAlone(ctx, c.Slurm, users)
	case c.Slurm != slurmFlags{}:
		err = errNeedsSlurm
	default:
		err = c.throughServer(ctx, &results, users)
	}
	if err == nil && results.failed {
		return exitStatus(1)
	}
	return err
}

// slurmAlone needs no server.
func (c *checkup) slurmAlone(ctx context.Context, flags slurmFlags, users []string) error {
	if token := os.Getenv(tokenVariable); !flags.namesToken() && token != "" {
		dir, err := os.MkdirTemp("", "pbsgate-doctor-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir) //nolint:errcheck // Only its owner can read what is left.
		flags.TokenFile = filepath.Join(dir, tokenVariable)
		if err := saveToken(flags.TokenFile, token); err != nil {
			return err
		}
	} else if !flags.namesToken() {
		if err := flags.useScontrol(); err != nil {
			return err
		}
	}
	backend, _, err := flags.backend()
	if err == nil {
		c.print(backend.Name, slurm.Doctor(ctx, server.SlurmOptions(*backend), slurm.Checks{Users: users})...)
	}
	return err
}

func (c *doctorCommand) throughServer(ctx context.Context, results *checkup, users []string) error {
	dir := home.ForClient()
	server := impatientClient(dir)
	defer server.Close()
	site, err := siteconfig.Fetch(ctx, server)
	connection := slurm.Diagnosis{Subject: "connection", Text: fmt.Sprintf("the server in %s answers", dir)}
	if err != nil {
		connection.Text = fmt.Sprintf("the server in %s does not answer: %v", dir, err)
		connection.Cure = "start it with 'pbsgate up', or set " + home.Variable + " to its folder; " +
			"to check a Slurm without a server, give --slurm URL"
		if client.KnownServers(dir).Several() {
			connection.Cure = "start the servers that are down; if most are lost for good, see 'pbsgate servers recover --help'"
		}
		results.print("server", connection)
		return nil
	}
	results.print("server", connection)
	if err := results.servers(ctx, server, site.Config); err != nil {
		return err
	}
	if err := results.libtorque(ctx, server, site.Config); err != nil {
		return err
	}
	// A server of an earlier release has no history.
	if state, err := server.HistoryState(ctx); err == nil {
		results.print("server", slurm.Diagnosis{Subject: "history", Text: describeHistory(state), Cure: state.Cure})
	}
	err = results.cluster(ctx, server, site.Config, users)
	if err == nil && c.Job {
		results.tryJobs(ctx, trial{client: server, startWait: c.Wait}, site.Config, users[min(len(c.User), 1):])
	}
	return err
}

func (c *checkup) cluster(ctx context.Context, client *client.Client, site *config.Config, users []string) error {
	nodes, err := client.Objects(ctx, api.Node)
	if err != nil {
		return err
	}
	c.print(backends.Native, checkNodes(site, nodes.Objects)...)
	if len(site.Backends) == 0 {
		c.print(backends.Native, checkAccounts(users)...)
		return nil
	}
	jobs, err := client.Jobs(ctx, api.JobQuery{})
	if err != nil {
		return err
	}
	for _, backend := range site.Backends {
		// Another user's token_command must not run with this one's rights, and their key is not this one's to read.
		if !ownedBySelf(home.ForClient()) {
			c.print(backend.Name, slurm.Diagnosis{
				Subject: "token",
				Text:    "only the user who runs the server can check with its token",
				Cure: "have that user run 'pbsgate doctor --user " + users[0] + "', " +
					"or use your own token with 'pbsgate doctor --slurm " + backend.URL + "'",
			})
			continue
		}
		queues := queuesOf(site, backend.Name)
		checks := slurm.Checks{
			Queues: queues, Users: slices.Concat(users, owners(jobs.Jobs, queues)), Listen: &site.Server.Listen,
		}
		c.print(backend.Name, slurm.Doctor(ctx, server.SlurmOptions(*backend), checks)...)
	}
	return nil
}

// tryJobs passes over a backend that no queue is bound to.
func (c *checkup) tryJobs(ctx context.Context, t trial, site *config.Config, users []string) {
	names := []string{backends.Native}
	for _, backend := range site.Backends {
		names = append(names, backend.Name)
	}
	for _, backend := range names {
		t.queue = trialQueue(site, backend)
		if t.queue == "" && (backend != backends.Native || len(names) == 1) {
			c.print(backend, slurm.Diagnosis{
				Subject: "job", Text: "no queue of this backend is enabled and started",
				Cure: "qmgr -c 'set queue NAME backend = " + backend + ", enabled = true, started = true'",
			})
		}
		for _, user := range users {
			t.user = user
			if t.queue != "" {
				c.print(backend, t.run(ctx)...)
			}
		}
	}
}

func ownedBySelf(dir home.Dir) bool {
	var info syscall.Stat_t
	return syscall.Stat(dir.Socket(), &info) == nil && int(info.Uid) == os.Geteuid()
}

// checkNodes says nothing of a gateway that has no use for nodes.
func checkNodes(site *config.Config, all []api.Object) []slurm.Diagnosis {
	var native, down, offline []api.Object
	for _, node := range all {
		if node.Attributes.Get(config.AttrBackend) != "" {
			continue
		}
		native = append(native, node)
		if hasState(node, "offline") {
			offline = append(offline, node)
		} else if hasState(node, "down") {
			down = append(down, node)
		}
	}
	up := len(native) - len(down) - len(offline)
	result := slurm.Diagnosis{Subject: "nodes", Text: fmt.Sprintf("%d of %d are up", up, len(native))}
	if len(offline) > 0 {
		result.Text += "; offline: " + names(offline)
	}
	switch {
	case len(down) > 0:
		result.Text += "; down: " + names(down)
		result.Cure = "start their daemons, with 'pbsgate up' for local nodes; " +
			"'pbsnodes -o NAME' marks one as out of service on purpose"
	case len(native) > 0 && len(offline) == len(native):
		result.Cure = "put one back in service with 'pbsnodes -c NAME'"
	case len(native) == 0 && len(site.Backends) > 0 && len(queuesOf(site, backends.Native)) == 0:
		return nil
	case len(native) == 0:
		result.Text = "there are none, so jobs on this backend cannot start"
		result.Cure = "add one with qmgr's 'create node NAME', " +
			"or bind the queues to Slurm with 'set server default_backend = NAME'"
	}
	return []slurm.Diagnosis{result}
}

func checkAccounts(users []string) []slurm.Diagnosis {
	var directory account.Directory
	var results []slurm.Diagnosis
	for _, name := range slices.Compact(slices.Sorted(slices.Values(users))) {
		result := slurm.Diagnosis{Subject: "user " + name, Text: "known here"}
		if _, err := directory.ByName(name); err != nil {
			result.Text, result.Cure = err.Error(), "give the user an account on this host"
		}
		results = append(results, result)
	}
	return results
}

// queuesOf returns, for each execution queue of a backend, its own partition and the longest walltime that it states.
func queuesOf(site *config.Config, backend string) map[string]slurm.Queue {
	queues := map[string]slurm.Queue{}
	for _, q := range site.Queues {
		if q.Type != config.Route && site.BackendOf(q) == backend {
			longest := cmp.Or(walltime(q.Maxima), walltime(site.Server.Maxima), walltime(q.Defaults),
				walltime(site.Server.Defaults))
			queues[q.Name] = slurm.Queue{Partition: q.Partition, Walltime: longest}
		}
	}
	return queues
}

// walltime is zero if the list has none. The server has checked its form.
func walltime(list pbs.Resources) time.Duration {
	seconds, _ := translate.Amount("walltime", list.Get("walltime"))
	return time.Duration(seconds) * time.Second
}

// owners returns the users who have jobs that have yet to start in the queues.
func owners(jobs []api.Job, queues map[string]slurm.Queue) (users []string) {
	for _, job := range jobs {
		started := slices.Contains([]string{"R", "E", "C"}, job.State)
		if _, bound := queues[job.Queue]; bound && !started {
			users = append(users, job.User)
		}
	}
	return users
}
