package query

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
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// A foreign job is one that was submitted to a backend's Slurm directly. Its id is "123@BACKEND".

// A command waits this long for Slurm's word on one job, and for the list of all.
const (
	findWait = 15 * time.Second
	listWait = 45 * time.Second
)

// ParseForeign reads the id of a foreign job.
func (r *Reader) ParseForeign(text string) (id pbs.ID, backend string, isForeign bool) {
	id, backend, ok := pbs.ParseID(text)
	_, at, _ := strings.Cut(strings.TrimSpace(text), "@")
	return id, backend, ok && (at == "" || at == backend) && !r.State().IsLocal(backend) &&
		r.Backends().Shared(backend) != nil
}

// IsForeign reports whether a query is one for [Reader.ForeignJobs].
func (r *Reader) IsForeign(q api.JobQuery) bool {
	_, _, isForeign := r.ParseForeign(q.ID)
	return isForeign || q.Backend != ""
}

// Survey has the backends bring their nodes, or their jobs too, up to date. It waits only for a moment.
// The gateway's goroutine must not call it.
func (r *Reader) Survey(ctx context.Context, c access.Caller, depth backends.Depth) {
	var surveys sync.WaitGroup
	for _, configured := range r.State().Config.Backends {
		if shared := r.Backends().Shared(configured.Name); shared != nil {
			surveys.Go(func() { shared.Survey(ctx, c.InSlurm(r.State().Config), depth) })
		}
	}
	surveys.Wait()
}

// visibleForeigners answers from memory, and has none while Slurm is away.
func (r *Reader) visibleForeigners(s *snapshot.State, c access.Caller, backend string) []*backends.Foreigner {
	shared := r.Backends().Shared(backend)
	if shared == nil {
		return nil
	}
	all, _ := shared.Foreigners(c.InSlurm(r.State().Config))
	return visibleAmong(s, c, all)
}

func visibleAmong(s *snapshot.State, c access.Caller, all []backends.Foreigner) (visible []*backends.Foreigner) {
	seesAll := c.SeesAll(s.Config)
	for i := range all {
		if seesAll || all[i].User == c.User.Name {
			visible = append(visible, &all[i])
		}
	}
	return visible
}

// FindForeign asks Slurm for a job, an element, or all records of an array.
func (r *Reader) FindForeign(
	ctx context.Context, c access.Caller, id pbs.ID, backend string,
) ([]backends.Foreigner, error) {
	ctx, cancel := context.WithTimeout(ctx, findWait)
	defer cancel()
	shared := r.Backends().Shared(backend)
	if shared == nil {
		return nil, ForeignRefusal(backends.ErrNoSuchJob, id, backend)
	}
	found, err := shared.Find(ctx, c.InSlurm(r.State().Config), id.Seq)
	found = Named(found, id)
	switch {
	case err != nil:
		return nil, ForeignRefusal(err, id, backend)
	case len(found) == 0:
		return nil, ForeignRefusal(backends.ErrNoSuchJob, id, backend)
	case found[0].User != c.User.Name && !c.SeesAll(r.State().Config):
		return nil, access.NotPermitted()
	}
	return found, nil
}

// Named keeps the records that an id stands for.
func Named(records []backends.Foreigner, id pbs.ID) []backends.Foreigner {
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

// ForeignRefusal turns a backend's error about a foreign job into the caller's.
func ForeignRefusal(err error, id pbs.ID, backend string) error {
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

// ForeignJobs is [Reader.Jobs] for a backend's own jobs. It asks Slurm.
func (r *Reader) ForeignJobs(ctx context.Context, c access.Caller, q api.JobQuery) (*api.JobFeed, error) {
	s, backend := r.State(), q.Backend
	var found []backends.Foreigner
	var err error
	if id, named, isForeign := r.ParseForeign(q.ID); isForeign {
		backend = named
		found, err = r.FindForeign(ctx, c, id, backend)
		if err == nil && found[0].JobID != "" {
			q.ID = found[0].JobID
			return r.Jobs(ctx, c, q)
		}
	} else {
		found, err = r.listForeign(ctx, c, q)
	}
	if err != nil {
		return nil, err
	}
	wanted := newView(r, s, c, q.Attributes)
	described := func(yield func(*api.Job, error) bool) {
		for _, f := range visibleAmong(s, c, found) {
			if matchesForeign(&q, f) && !yield(wanted.describeForeign(backend, f), nil) {
				return
			}
		}
	}
	return &api.JobFeed{
		Server: s.Name, Dialect: cmp.Or(s.Config.Server.Dialect, pbs.TorqueDialect), Jobs: described,
	}, nil
}

func (r *Reader) listForeign(ctx context.Context, c access.Caller, q api.JobQuery) ([]backends.Foreigner, error) {
	shared := r.Backends().Shared(q.Backend)
	if shared == nil || q.ID != "" {
		return nil, pbs.Refusef(pbs.InvalidRequest, "backend must name a Slurm backend, and goes without id")
	}
	ctx, cancel := context.WithTimeout(ctx, listWait)
	defer cancel()
	shared.Survey(ctx, c.InSlurm(r.State().Config), backends.AllJobs)
	found, err := shared.Foreigners(c.InSlurm(r.State().Config))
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

// ForeignOutlook is [Reader.Outlook] for a foreign job. It asks Slurm.
func (r *Reader) ForeignOutlook(ctx context.Context, c access.Caller, text string) (*api.Outlook, error) {
	id, backend, _ := r.ParseForeign(text)
	found, err := r.FindForeign(ctx, c, id, backend)
	if err != nil {
		return nil, err
	}
	// Of an array, the elements that wait tell most.
	f := &found[max(slices.IndexFunc(found, func(f backends.Foreigner) bool { return f.Phase == backends.Waiting }), 0)]
	if f.JobID != "" {
		return r.Outlook(c, f.JobID)
	}
	nodes := max(f.Nodes, 1)
	return &api.Outlook{
		Time: r.Now().Unix(), Job: foreignStanding(backend, f, r.Now()), Handle: foreignNumber(f).String(),
		StartCount: countIf(len(f.Hosts) > 0), Asks: []api.Chunk{{Count: nodes, Cores: (f.Cores + nodes - 1) / nodes}},
	}, nil
}
