package admit

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// defaultKillDelay is in seconds.
const defaultKillDelay = 2

// privateUmask is what Torque gives output files unless the job asks otherwise.
const privateUmask = "077"

// TermsOf returns the parts of the configuration that travel with a job's attempts.
func TermsOf(c *config.Config, job *pbs.Job) pbs.Terms {
	q := c.Queue(job.Queue)
	return pbs.Terms{Partition: q.Partition, Priority: q.Priority.Value, QOS: c.QOSOf(job)}
}

// Spec describes a job to a backend.
func (s *Site) Spec(job *pbs.Job, terms pbs.Terms) (*backends.Spec, []translate.Finding, error) {
	request, findings, err := s.Requests.Request(&job.Settings)
	if err != nil {
		return nil, nil, err
	}
	umask, err := strconv.ParseUint(cmp.Or(job.Umask, privateUmask), 8, 32)
	if err != nil {
		return nil, nil, err
	}
	spec := &backends.Spec{
		ID: job.FullID(), Name: job.DisplayName(), User: job.Owner, UID: job.UID, Group: job.Group, Queue: job.Queue,
		Account: job.Credentials().Account, Cookie: job.Cookie, Request: request, Asked: AskedFor(job),
		Partition: terms.Partition, QueuePriority: terms.Priority, Priority: int(job.Priority),
		Since: waitingSince(job), Order: job.Order.Rank, QOS: terms.QOS,
		Now: terms.Now, Shells: job.Shells, Arguments: job.Arguments, Interactive: job.Interactive,
		InteractiveCommand: job.Extra().InteractiveCommand, KillDelay: KillDelay(s.Config, job), Stdout: s.outputOf(job, 'o'),
		Stderr: s.outputOf(job, 'e'), Join: strings.TrimPrefix(job.Join, "n"), Umask: fs.FileMode(umask),
		OwnUmask: job.Umask != "", Append: job.Starts > 0,
		StageIn: s.transfersOf(job, job.Extra().StageIn), StageOut: s.transfersOf(job, job.Extra().StageOut),
	}
	spec.Rerunnable, spec.WaitsForNodes = !job.NoRerun, job.WaitsForNodes()
	spec.ServesLibtorque = s.Config.Server.TorquePort.Value != 0
	if job.IsDirect() {
		spec.Direct, spec.Stdout, spec.Stderr = job.Direct(), backends.Output{}, backends.Output{}
		if spec.Direct.UnlimitedMemory {
			spec.Direct.SiteMemory = s.siteMemory(job, request.Processors())
		}
	}
	spec.Precedence, spec.Boost = job.SystemPriorityParts()
	if s.Joined || !s.IsLocal(job.SubmitHost) {
		spec.SubmitHost = job.SubmitHost
	}
	if job.ID.Index != pbs.Plain {
		spec.ArrayID = job.ID.Array().On(job.Suffix)
	}
	return spec, findings, nil
}

// AskedFor returns the job's resources as a list for -l.
func AskedFor(job *pbs.Job) string {
	entries := make([]string, len(job.Resources))
	for i, r := range job.Resources {
		entries[i] = r.Name + "=" + r.Value
	}
	return strings.Join(entries, ",")
}

func (s *Site) outputOf(job *pbs.Job, stream pbs.Stream) backends.Output {
	host, file := SplitHost(job.Path(stream))
	// In PBS Pro, "d" writes a kept stream at its path, not in the home folder.
	keep := strings.IndexByte(job.Keep, byte(stream)) >= 0 && !strings.Contains(job.Keep, "d")
	return backends.Output{
		Place: s.placeOf(job, host, file), Name: job.DefaultFileName(stream), Keep: keep,
		Live: strings.Contains(job.Keep, "d"), RemoveOnSuccess: strings.IndexByte(job.Extra().Remove, byte(stream)) >= 0,
	}
}

func (s *Site) transfersOf(job *pbs.Job, text string) []backends.Transfer {
	parsed, _ := pbs.ParseTransfers(text)
	var transfers []backends.Transfer
	for _, t := range parsed {
		transfers = append(transfers, backends.Transfer{Local: t.Local, Remote: s.placeOf(job, t.Host, t.Remote)})
	}
	return transfers
}

// placeOf drops the host where it is the submit host, or the server, whose files the nodes are taken to share.
func (s *Site) placeOf(job *pbs.Job, host, path string) backends.Place {
	switch {
	case host == "" || host == "localhost" || translate.SameHost(host, job.SubmitHost) ||
		(s.IsLocal(host) && s.IsLocal(job.SubmitHost)):
		shared := slices.ContainsFunc(s.Config.Server.SharedPaths,
			func(dir string) bool { return strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/") })
		return backends.Place{Path: path, OnSubmitHost: !shared}
	case s.IsLocal(host):
		host = ""
	}
	return backends.Place{Host: host, Path: path}
}

// KillDelay returns the time between the two signals that end a job.
func KillDelay(c *config.Config, job *pbs.Job) time.Duration {
	seconds := c.Server.KillDelay.Or(defaultKillDelay)
	if queue := c.Queue(job.Queue); queue != nil {
		seconds = queue.KillDelay.Or(seconds)
	}
	return time.Duration(cmp.Or(job.KillDelay, int64(seconds))) * time.Second
}
