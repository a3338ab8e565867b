package gateway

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
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/translate"
)

// privateUmask is what Torque gives output files unless the job asks otherwise.
const privateUmask = "077"

func termsOf(c *config.Config, q *config.Queue) pbs.Terms {
	return pbs.Terms{Partition: q.Partition, Priority: q.Priority.Value, Limits: c.LimitsOf(q)}
}

// attemptOf describes the job's open attempt to its backend.
func (g *Gateway) attemptOf(s *state, job *pbs.Job) (backends.Attempt, error) {
	spec, _, err := g.specOf(s, job, job.Attempt.Terms)
	token := ""
	if job.Attempt.Backend != backends.Native {
		token = g.token(job)
	}
	key, submitHost := job.Attempt.Key, job.SubmitHost
	return backends.Attempt{
		Key:       key,
		Spec:      spec,
		Revision:  job.Attempt.Revision,
		Inherited: job.Attempt.Inherited,
		Payload: func() (backends.Payload, error) {
			payload, err := g.opts.Store.Payload(key.Job)
			payload.Environment = append(payload.Environment, g.opts.Access(token)...)
			payload.Ticket = g.issue(
				Ticket{Job: spec.ID, Owner: spec.User, UID: spec.UID, Group: spec.Group, SubmitHost: submitHost})
			return payload, err
		},
	}, err
}

func (g *Gateway) specOf(s *state, job *pbs.Job, terms pbs.Terms) (*backends.Spec, []translate.Finding, error) {
	request, findings, err := g.requests.Request(&job.Settings)
	if err != nil {
		return nil, nil, err
	}
	umask, err := strconv.ParseUint(cmp.Or(job.Umask, privateUmask), 8, 32)
	if err != nil {
		return nil, nil, err
	}
	spec := &backends.Spec{
		ID:                 job.FullID(),
		Name:               job.DisplayName(),
		User:               job.Owner,
		UID:                job.UID,
		Group:              job.Group,
		Queue:              job.Queue,
		Account:            credentialsOf(job).Account,
		Cookie:             job.Cookie,
		Request:            request,
		Asked:              askedFor(job),
		Partition:          terms.Partition,
		QueuePriority:      terms.Priority,
		Priority:           int(job.Priority),
		Since:              time.Unix(cmp.Or(job.Order.Since, job.Created), 0),
		Order:              job.Order.Rank,
		Limits:             terms.Limits,
		Now:                terms.Now,
		Shells:             job.Shells,
		Arguments:          job.Arguments,
		Interactive:        job.Interactive,
		InteractiveCommand: job.InteractiveCommand,
		KillDelay:          killDelay(s.config, job),
		Stdout:             g.outputOf(s.config, job, 'o'),
		Stderr:             g.outputOf(s.config, job, 'e'),
		Join:               strings.TrimPrefix(job.Join, "n"),
		Umask:              fs.FileMode(umask),
		Append:             job.Starts > 0,
		StageIn:            g.transfersOf(s.config, job, job.StageIn),
		StageOut:           g.transfersOf(s.config, job, job.StageOut),
	}
	if !g.IsLocal(job.SubmitHost) {
		spec.SubmitHost = job.SubmitHost
	}
	if job.ID.Index != pbs.Plain {
		spec.ArrayID = job.ID.Array().On(job.Suffix)
	}
	return spec, findings, nil
}

func askedFor(job *pbs.Job) string {
	entries := make([]string, len(job.Resources))
	for i, r := range job.Resources {
		entries[i] = r.Name + "=" + r.Value
	}
	return strings.Join(entries, ",")
}

func (g *Gateway) outputOf(c *config.Config, job *pbs.Job, stream pbs.Stream) backends.Output {
	host, file := admit.SplitHost(job.Path(stream))
	// In PBS Pro, "d" writes a kept stream at its path, not in the home folder.
	keep := strings.IndexByte(job.Keep, byte(stream)) >= 0 && !strings.Contains(job.Keep, "d")
	return backends.Output{
		Place:           g.placeOf(c, job, host, file),
		Name:            job.DefaultFileName(stream),
		Keep:            keep,
		Live:            strings.Contains(job.Keep, "d"),
		RemoveOnSuccess: strings.IndexByte(job.Remove, byte(stream)) >= 0,
	}
}

func (g *Gateway) transfersOf(c *config.Config, job *pbs.Job, text string) []backends.Transfer {
	parsed, _ := pbs.ParseTransfers(text)
	var transfers []backends.Transfer
	for _, t := range parsed {
		transfers = append(transfers, backends.Transfer{Local: t.Local, Remote: g.placeOf(c, job, t.Host, t.Remote)})
	}
	return transfers
}

// placeOf drops the host where it is the submit host, or the server, whose files the nodes are taken to share.
func (g *Gateway) placeOf(c *config.Config, job *pbs.Job, host, path string) backends.Place {
	switch {
	case host == "" || host == "localhost" || translate.SameHost(host, job.SubmitHost) || (g.IsLocal(host) && g.IsLocal(job.SubmitHost)):
		shared := slices.ContainsFunc(c.Server.SharedPaths,
			func(dir string) bool { return strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/") })
		return backends.Place{Path: path, OnSubmitHost: !shared}
	case g.IsLocal(host):
		host = ""
	}
	return backends.Place{Host: host, Path: path}
}

// IsLocal reports whether name stands for this server.
func (g *Gateway) IsLocal(name string) bool {
	return name == "" || name == "localhost" || translate.SameHost(name, g.opts.Identity.Name) ||
		translate.SameHost(name, g.opts.Host)
}

// cutServer splits "queue@server".
func cutServer(destination string) (queue, server string) {
	queue, server, _ = strings.Cut(destination, "@")
	return queue, server
}
