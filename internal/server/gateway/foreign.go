package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A foreign job is one that was submitted to a backend's Slurm directly. Its id is "123@BACKEND".

// listWait is how long a command that is about all of Slurm's jobs waits for their list.
const listWait = 45 * time.Second

// shared returns the named backend if it has foreign jobs, or nil.
func (g *Gateway) shared(name string) backends.Shared {
	shared, _ := g.backend(name).(backends.Shared)
	return shared
}

// parseForeign reads the id of a foreign job.
func (g *Gateway) parseForeign(text string) (id pbs.ID, backend string, isForeign bool) {
	id, backend, ok := pbs.ParseID(text)
	_, at := cutServer(strings.TrimSpace(text))
	return id, backend, ok && (at == "" || at == backend) && !g.IsLocal(backend) && g.shared(backend) != nil
}

// IsForeign reports whether a query is one for [Gateway.ForeignJobs].
func (g *Gateway) IsForeign(q api.JobQuery) bool {
	_, _, isForeign := g.parseForeign(q.ID)
	return isForeign || q.Backend != ""
}

// Survey has the backends bring their nodes, or their jobs too, up to date. It waits only for a moment.
// The gateway's goroutine must not call it.
func (g *Gateway) Survey(ctx context.Context, c Caller, depth backends.Depth) {
	var surveys sync.WaitGroup
	for _, configured := range g.published.Load().config.Backends {
		if shared := g.shared(configured.Name); shared != nil {
			surveys.Go(func() { shared.Survey(ctx, g.inSlurm(c), depth) })
		}
	}
	surveys.Wait()
}

// inSlurm returns whose rights the caller has there. Root on another host is nobody special unless the site says so.
func (g *Gateway) inSlurm(c Caller) string {
	if c.user.UID == 0 && !g.IsManager(c) {
		return "nobody"
	}
	return c.user.Name
}

func (s *state) maySee(c Caller, f *backends.Foreigner) bool {
	return f.User == c.user.Name || s.seesAll(c)
}

// visibleForeigners answers from memory, and has none while Slurm is away.
func (g *Gateway) visibleForeigners(s *state, c Caller, backend string) []*backends.Foreigner {
	shared := g.shared(backend)
	if shared == nil {
		return nil
	}
	all, _ := shared.Foreigners(g.inSlurm(c))
	return s.visibleAmong(c, all)
}

func (s *state) visibleAmong(c Caller, all []backends.Foreigner) (visible []*backends.Foreigner) {
	seesAll := s.seesAll(c)
	for i := range all {
		if seesAll || all[i].User == c.user.Name {
			visible = append(visible, &all[i])
		}
	}
	return visible
}

// findForeign asks Slurm for a job, an element, or all records of an array.
func (g *Gateway) findForeign(ctx context.Context, c Caller, id pbs.ID, backend string) ([]backends.Foreigner, error) {
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	shared := g.shared(backend)
	if shared == nil {
		return nil, foreignRefusal(backends.ErrNoSuchJob, id, backend)
	}
	found, err := shared.Find(ctx, g.inSlurm(c), id.Seq)
	found = named(found, id)
	switch {
	case err != nil:
		return nil, foreignRefusal(err, id, backend)
	case len(found) == 0:
		return nil, foreignRefusal(backends.ErrNoSuchJob, id, backend)
	case !g.published.Load().maySee(c, &found[0]):
		return nil, notPermitted()
	}
	return found, nil
}

// named keeps the records that an id stands for.
func named(records []backends.Foreigner, id pbs.ID) []backends.Foreigner {
	if !id.IsElement() {
		return records
	}
	if i := slices.IndexFunc(records, func(f backends.Foreigner) bool { return f.Index == id.Index }); i >= 0 {
		return records[i : i+1]
	}
	for _, f := range records {
		// Slurm cuts a long list of indexes short, so the rest may have any.
		listed, cut := strings.CutSuffix(f.Waiting, "...")
		indexes, _, err := pbs.ParseArrayRequest(listed)
		if f.Waiting != "" && (cut || (err == nil && indexes.Contains(id.Index))) {
			f.Index, f.Waiting = id.Index, ""
			return []backends.Foreigner{f}
		}
	}
	return nil
}

func foreignRefusal(err error, id pbs.ID, backend string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backends.ErrNoSuchJob):
		return &pbs.Error{Code: pbs.UnknownJob, Subject: id.String() + "@" + backend}
	case errors.Is(err, backends.ErrDenied):
		return pbs.Refusef(pbs.Unauthorized, "%v", err)
	}
	return pbs.Refusef(pbs.Unavailable, "%v", err)
}

// ForeignJobs is [Gateway.Jobs] for a backend's own jobs. It asks Slurm.
func (g *Gateway) ForeignJobs(ctx context.Context, c Caller, q api.JobQuery) (*api.JobFeed, error) {
	s, backend := g.published.Load(), q.Backend
	var found []backends.Foreigner
	var err error
	if id, named, isForeign := g.parseForeign(q.ID); isForeign {
		backend = named
		found, err = g.findForeign(ctx, c, id, backend)
		if err == nil && found[0].JobID != "" {
			q.ID = found[0].JobID
			return g.Jobs(ctx, c, q)
		}
	} else {
		found, err = g.listForeign(ctx, c, q)
	}
	if err != nil {
		return nil, err
	}
	wanted := newView(g, s, c, q.Attributes)
	described := func(yield func(*api.Job, error) bool) {
		for _, f := range s.visibleAmong(c, found) {
			if matchesForeign(&q, f) && !yield(wanted.describeForeign(backend, f), nil) {
				return
			}
		}
	}
	return &api.JobFeed{
		Server:  g.opts.Identity.Name,
		Dialect: cmp.Or(s.config.Server.Dialect, pbs.TorqueDialect),
		Jobs:    described,
	}, nil
}

func (g *Gateway) listForeign(ctx context.Context, c Caller, q api.JobQuery) ([]backends.Foreigner, error) {
	shared := g.shared(q.Backend)
	if shared == nil || q.ID != "" {
		return nil, pbs.Refusef(pbs.InvalidRequest, "backend must name a Slurm backend, and goes without id")
	}
	ctx, cancel := context.WithTimeout(ctx, listWait)
	defer cancel()
	shared.Survey(ctx, g.inSlurm(c), backends.AllJobs)
	found, err := shared.Foreigners(g.inSlurm(c))
	if err != nil {
		return nil, pbs.Refusef(pbs.Unavailable, "%v", err)
	}
	return found, nil
}

func matchesForeign(q *api.JobQuery, f *backends.Foreigner) bool {
	isOwner := func(user string) bool { return strings.HasPrefix(user+"@", f.User+"@") }
	return (q.Queue == "" || slices.Contains(strings.Split(f.Partition, ","), q.Queue)) &&
		(!q.Running || f.Phase.Started()) &&
		(len(q.Users) == 0 || slices.ContainsFunc(q.Users, isOwner))
}

// deleteAll cancels the foreign jobs among an action's in Slurm, with the caller's own rights there.
func (g *Gateway) deleteAll(ctx context.Context, a *action) ([]api.Result, error) {
	foreign := map[int]api.Result{}
	var own []string
	for i, text := range a.Jobs {
		if id, backend, isForeign := g.parseForeign(text); isForeign {
			jobID, err := g.cancelForeign(ctx, a, id, backend)
			if jobID == "" {
				foreign[i] = api.Result{ID: id.String() + "@" + backend, Error: api.NewError(err)}
				continue
			}
			text = jobID
		}
		own = append(own, text)
	}
	count := len(a.Jobs)
	a.Jobs = own
	results, err := g.actOnAll(ctx, api.Delete, a, (*tx).deleteJobs)
	if err != nil {
		return nil, err
	}
	for i := range count {
		if result, isForeign := foreign[i]; isForeign {
			results = slices.Insert(results, i, result)
		}
	}
	return results, nil
}

// cancelForeign does nothing to a job that turns out to be one of the server's, and returns its id.
func (g *Gateway) cancelForeign(ctx context.Context, a *action, id pbs.ID, backend string) (jobID string, err error) {
	found, err := g.findForeign(ctx, a.caller, id, backend)
	switch {
	case err != nil:
		return "", err
	case found[0].JobID != "":
		return found[0].JobID, nil
	case a.Range != "" || a.Purge:
		return "", pbs.Refusef(pbs.Unsupported, "Slurm's own jobs can be neither purged nor named by a range")
	case !slices.ContainsFunc(found, func(f backends.Foreigner) bool { return f.Phase != backends.Ended }):
		return "", pbs.Refusef(pbs.BadState, "invalid state for job - COMPLETE")
	}
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	return "", foreignRefusal(g.shared(backend).Cancel(ctx, g.inSlurm(a.caller), id.Seq, id.Index), id, backend)
}

// ForeignOutlook is [Gateway.Outlook] for a foreign job. It asks Slurm.
func (g *Gateway) ForeignOutlook(ctx context.Context, c Caller, text string) (*api.Outlook, error) {
	id, backend, _ := g.parseForeign(text)
	found, err := g.findForeign(ctx, c, id, backend)
	if err != nil {
		return nil, err
	}
	// Of an array, the elements that wait tell most.
	f := &found[max(slices.IndexFunc(found, func(f backends.Foreigner) bool { return f.Phase == backends.Waiting }), 0)]
	if f.JobID != "" {
		return g.Outlook(c, f.JobID)
	}
	nodes := max(f.Nodes, 1)
	return &api.Outlook{
		Time:       time.Now().Unix(),
		Job:        foreignStanding(backend, f),
		Handle:     foreignNumber(f).String(),
		StartCount: countIf(len(f.Hosts) > 0),
		Asks:       []api.Chunk{{Count: nodes, Cores: (f.Cores + nodes - 1) / nodes}},
	}, nil
}
