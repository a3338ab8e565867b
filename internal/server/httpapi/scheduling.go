package httpapi

import (
	"net/url"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// query refuses parameters other than the named ones, so that none is silently ignored.
func (r *request) query(names ...string) (url.Values, error) {
	query := r.URL.Query()
	for name := range query {
		if !slices.Contains(names, name) {
			return nil, pbs.Refusef(pbs.InvalidRequest, "there is no parameter %q", name)
		}
	}
	return query, nil
}

func credentialsIn(query url.Values) api.Credentials {
	return api.Credentials{User: query.Get("user"), Group: query.Get("group"), Account: query.Get("account"), Queue: query.Get("queue")}
}

func (s *service) line(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "section", "foreign")
	if err != nil {
		return nil, err
	}
	q := api.LineQuery{Credentials: credentialsIn(query), Sections: api.Convert[api.Section](query["section"]), Foreign: query.Get("foreign") == "true"}
	if q.Foreign {
		if err := s.survey(r, backends.NodesAndJobs); err != nil {
			return nil, err
		}
	}
	return s.Gateway.Line(r.caller, q)
}

func (s *service) outlook(r *request) (any, error) {
	id := r.PathValue("id")
	if s.Gateway.IsForeign(api.JobQuery{ID: id}) {
		return whileWaiting(r, func() (*api.Outlook, error) { return s.Gateway.ForeignOutlook(r.Context(), r.caller, id) })
	}
	if err := s.survey(r, backends.NodesOnly); err != nil {
		return nil, err
	}
	return s.Gateway.Outlook(r.caller, id)
}

func (s *service) openings(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "feature")
	if err == nil {
		err = s.survey(r, backends.NodesOnly)
	}
	if err != nil {
		return nil, err
	}
	return s.Gateway.Openings(r.caller, credentialsIn(query), query["feature"])
}

func (s *service) shares(r *request) (any, error) {
	if _, err := r.query(); err != nil {
		return nil, err
	}
	return s.Gateway.Shares(r.caller), nil
}
