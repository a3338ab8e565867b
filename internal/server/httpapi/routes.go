package httpapi

import (
	_ "embed"
	"io"
	"net/url"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/service"
)

func (s *handlers) submit(r *request, submission *api.Submission) (any, error) {
	return s.Submit(r.Context(), r.caller, submission)
}

func (s *handlers) jobs(r *request) (any, error) {
	query, err := r.query(
		"id", "queue", "backend", "user", "elements", "arrays", "compact", "running", "history", "attribute")
	if err != nil {
		return nil, err
	}
	q := api.JobQuery{
		Backend: query.Get("backend"), Compact: query.Get("compact") == "true",
		ID: query.Get("id"), Queue: query.Get("queue"), Users: query["user"], Attributes: query["attribute"],
		Elements: query.Get("elements") == "true", Arrays: query.Get("arrays") == "true",
		Running: query.Get("running") == "true", History: query.Get("history") == "true",
	}
	feed, err := s.Jobs(r.Context(), r.caller, q)
	if err != nil {
		return nil, err
	}
	r.writer.Header().Set("Content-Type", "application/json")
	sent, err := feed.WriteTo(patientWriter{r.writer})
	if err != nil && sent > 0 {
		return nil, service.ErrCutShort
	}
	return nil, err
}

func (s *handlers) outcome(r *request) (any, error) {
	return s.Query.Outcome(r.Context(), r.caller.Caller, r.PathValue("id"))
}

func (s *handlers) trace(r *request) (any, error) {
	// What is no number comes out of range, and is refused as that.
	days, _ := strconv.Atoi(r.URL.Query().Get("days"))
	return s.Trace(r.Context(), r.caller, r.PathValue("id"), days)
}

func (s *handlers) act(r *request, action *api.Action) (any, error) {
	results, err := s.Act(r.Context(), r.caller, api.Verb(r.PathValue("verb")), action)
	return api.Results{Results: results}, err
}

func (s *handlers) objects(r *request) (any, error) {
	return s.Objects(r.Context(), r.caller, api.Kind(r.PathValue("kind")))
}

func (s *handlers) configure(r *request, directive *api.Directive) (any, error) {
	findings, err := s.Gateway.Configure(r.caller.Caller, directive)
	return api.Configured{Findings: slices.Concat(findings, s.doorFindings(directive), s.listenFindings(directive))}, err
}

func (s *handlers) configureAll(r *request, batch *api.Batch) (any, error) {
	return s.Gateway.ConfigureAll(r.caller.Caller, batch)
}

func (s *handlers) diagnosis(r *request) (any, error) {
	return s.Diagnose(r.caller, r.PathValue("name"))
}

func (s *handlers) shutdown(r *request) (any, error) {
	return struct{}{}, s.Shutdown(r.caller)
}

func (s *handlers) listUndelivered(r *request) (any, error) { return s.ListUndelivered(r.caller), nil }

func (s *handlers) fetchUndelivered(r *request) (any, error) {
	content, size, err := s.OpenUndelivered(r.caller, r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if _, err := io.CopyN(r.answerWith("application/octet-stream"), content, size); err != nil {
		return nil, service.ErrCutShort
	}
	return nil, nil
}

func (s *handlers) removeUndelivered(r *request) (any, error) {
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
		QOS: query.Get("qos"),
	}
}

func (s *handlers) line(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "qos", "section", "foreign")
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

func (s *handlers) outlook(r *request) (any, error) {
	return s.Outlook(r.Context(), r.caller, r.PathValue("id"))
}

func (s *handlers) openings(r *request) (any, error) {
	query, err := r.query("user", "group", "account", "queue", "qos", "feature")
	if err != nil {
		return nil, err
	}
	return s.Openings(r.Context(), r.caller, credentialsIn(query), query["feature"])
}

func (s *handlers) shares(r *request) (any, error) {
	if _, err := r.query(); err != nil {
		return nil, err
	}
	return s.Query.Shares(r.caller.Caller), nil
}

func (s *handlers) statistics(r *request) (any, error) {
	query, err := r.query("by")
	if err != nil {
		return nil, err
	}
	return s.Statistics(r.Context(), r.caller, backends.PartyKind(query.Get("by")))
}

func (s *handlers) importUsage(r *request) (any, error) {
	return s.ImportUsage(r.caller, func() (*api.PastUse, error) { return decode[api.PastUse](r) })
}

func (s *handlers) invite(r *request) (any, error) {
	return s.Invite(r.Context(), r.caller, func() (*api.Invite, error) { return decode[api.Invite](r) })
}

func (s *handlers) listInvitations(r *request) (any, error) { return s.Invitations(r.caller) }

func (s *handlers) revokeInvitation(r *request) (any, error) {
	return struct{}{}, s.RevokeInvitation(r.caller, r.PathValue("id"))
}

func (s *handlers) join(r *request, join *api.Join) (any, error) {
	return s.Join(r.Context(), bearer(r.Request), r.RemoteAddr, join)
}

func (s *handlers) renew(r *request) (any, error) { return s.Renew(r.caller) }

func (s *handlers) listHosts(*request) (any, error) { return api.Hosts{Hosts: s.Hosts.List()}, nil }

func (s *handlers) revoke(r *request) (any, error) {
	return struct{}{}, s.Revoke(r.caller, r.PathValue("name"))
}

func (s *handlers) hostLink(r *request) (any, error) {
	return nil, s.LinkHost(r.caller, r.URL.Query().Get("version"), r.upgrade)
}

//go:embed openapi.yaml
var description string

func (s *handlers) describe(r *request) (any, error) {
	// A client that has gone cannot be told.
	_, _ = io.WriteString(r.answerWith("application/yaml"), description)
	return nil, nil
}

func (s *handlers) health(*request) (any, error) { return s.Health() }

func (s *handlers) backup(r *request) (any, error) {
	return nil, s.Backup(r.Context(), r.caller, func() io.Writer { return r.answerWith("application/gzip") })
}
