package httpapi

import (
	_ "embed" // For the OpenAPI description.
	"io"
	"net/url"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	rules "github.com/pbsgate/pbsgate/internal/server/service"
)

func (s *service) submit(r *request, submission *api.Submission) (any, error) {
	return s.Submit(r.Context(), r.caller, submission)
}

func (s *service) jobs(r *request) (any, error) {
	query, err := r.query("id", "queue", "backend", "user", "elements", "arrays", "running", "attribute")
	if err != nil {
		return nil, err
	}
	q := api.JobQuery{
		Backend: query.Get("backend"),
		ID:      query.Get("id"), Queue: query.Get("queue"), Users: query["user"], Attributes: query["attribute"],
		Elements: query.Get("elements") == "true", Arrays: query.Get("arrays") == "true",
		Running: query.Get("running") == "true",
	}
	feed, err := s.Jobs(r.Context(), r.caller, q)
	if err != nil {
		return nil, err
	}
	r.writer.Header().Set("Content-Type", "application/json")
	sent, err := feed.WriteTo(patientWriter{r.writer})
	if err != nil && sent > 0 {
		return nil, rules.ErrCutShort
	}
	return nil, err
}

func (s *service) outcome(r *request) (any, error) {
	return s.Gateway.Outcome(r.Context(), r.caller.Caller, r.PathValue("id"))
}

func (s *service) trace(r *request) (any, error) {
	// What is no number comes out of range, and is refused as that.
	days, _ := strconv.Atoi(r.URL.Query().Get("days"))
	return s.Trace(r.caller, r.PathValue("id"), days)
}

func (s *service) act(r *request, action *api.Action) (any, error) {
	results, err := s.Act(r.Context(), r.caller, api.Verb(r.PathValue("verb")), action)
	return api.Results{Results: results}, err
}

func (s *service) objects(r *request) (any, error) {
	return s.Objects(r.Context(), r.caller, api.Kind(r.PathValue("kind")))
}

func (s *service) configure(r *request, directive *api.Directive) (any, error) {
	findings, err := s.Gateway.Configure(r.caller.Caller, directive)
	return api.Configured{Findings: findings}, err
}

func (s *service) shutdown(r *request) (any, error) {
	return struct{}{}, s.Shutdown(r.caller)
}

func (s *service) listUndelivered(r *request) (any, error) { return s.ListUndelivered(r.caller), nil }

func (s *service) fetchUndelivered(r *request) (any, error) {
	content, size, err := s.OpenUndelivered(r.caller, r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if _, err := io.CopyN(r.answerWith("application/octet-stream"), content, size); err != nil {
		return nil, rules.ErrCutShort
	}
	return nil, nil
}

func (s *service) removeUndelivered(r *request) (any, error) {
	return struct{}{}, s.RemoveUndelivered(r.caller, r.PathValue("name"))
}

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
	return api.Credentials{
		User: query.Get("user"), Group: query.Get("group"), Account: query.Get("account"), Queue: query.Get("queue"),
	}
}

func (s *service) line(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "section", "foreign")
	if err != nil {
		return nil, err
	}
	q := api.LineQuery{
		Credentials: credentialsIn(query),
		Sections:    api.Convert[api.Section](query["section"]),
		Foreign:     query.Get("foreign") == "true",
	}
	return s.Line(r.Context(), r.caller, q)
}

func (s *service) outlook(r *request) (any, error) {
	return s.Outlook(r.Context(), r.caller, r.PathValue("id"))
}

func (s *service) openings(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "feature")
	if err != nil {
		return nil, err
	}
	return s.Openings(r.Context(), r.caller, credentialsIn(query), query["feature"])
}

func (s *service) shares(r *request) (any, error) {
	if _, err := r.query(); err != nil {
		return nil, err
	}
	return s.Gateway.Shares(r.caller.Caller), nil
}

func (s *service) importUsage(r *request) (any, error) {
	return s.ImportUsage(r.caller, func() (*api.PastUse, error) { return decode[api.PastUse](r) })
}

func (s *service) invite(r *request) (any, error) {
	return s.Invite(r.caller, func() (*api.Invite, error) { return decode[api.Invite](r) })
}

func (s *service) join(r *request, join *api.Join) (any, error) {
	return s.Join(bearer(r.Request), r.RemoteAddr, join)
}

func (s *service) renew(r *request) (any, error) { return s.Renew(r.caller) }

func (s *service) listHosts(*request) (any, error) { return api.Hosts{Hosts: s.Hosts.List()}, nil }

func (s *service) revoke(r *request) (any, error) {
	return struct{}{}, s.Revoke(r.caller, r.PathValue("name"))
}

func (s *service) hostLink(r *request) (any, error) { return nil, s.LinkHost(r.caller, r.upgrade) }

//go:embed openapi.yaml
var description string

func (s *service) describe(r *request) (any, error) {
	// A client that has gone cannot be told.
	_, _ = io.WriteString(r.answerWith("application/yaml"), description)
	return nil, nil
}

func (s *service) health(*request) (any, error) { return s.Health() }

func (s *service) backup(r *request) (any, error) {
	return nil, s.Backup(r.caller, func() io.Writer { return r.answerWith("application/gzip") })
}
