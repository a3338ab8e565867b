package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const maxTraceDays = 3660

func (s *service) submit(r *request) (any, error) {
	submission, err := decode[api.Submission](r)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(submission.Settings, joinsRanges) {
		if err := r.turn.MarkCostly(r.Context()); err != nil {
			return nil, err
		}
	}
	return s.Gateway.Submit(r.caller, submission)
}

// joinsRanges reports whether the gateway will go through an array's indexes one by one.
func joinsRanges(s api.Setting) bool {
	isRange := strings.EqualFold(s.Name, "job_array_request") || strings.EqualFold(s.Name, "array_indices_submitted")
	return isRange && strings.Contains(string(s.Value), ",")
}

func (s *service) jobs(r *request) (any, error) {
	query, err := r.query("id", "queue", "backend", "user", "elements", "arrays", "running", "attribute")
	if err != nil {
		return nil, err
	}
	q := api.JobQuery{
		Backend: query.Get("backend"),
		ID:      query.Get("id"), Queue: query.Get("queue"), Users: query["user"], Attributes: query["attribute"],
		Elements: query.Get("elements") == "true", Arrays: query.Get("arrays") == "true", Running: query.Get("running") == "true",
	}
	var feed *api.JobFeed
	if s.Gateway.IsForeign(q) {
		feed, err = whileWaiting(r, func() (*api.JobFeed, error) { return s.Gateway.ForeignJobs(r.Context(), r.caller, q) })
	} else {
		feed, err = s.Gateway.Jobs(r.Context(), r.caller, q)
	}
	if err != nil {
		return nil, err
	}
	r.writer.Header().Set("Content-Type", "application/json")
	sent, err := feed.WriteTo(patientWriter{r.writer})
	if err != nil && sent > 0 {
		// It is too late for a refusal, and the client must not take a part for the whole.
		panic(http.ErrAbortHandler)
	}
	return nil, err
}

func (s *service) outcome(r *request) (any, error) {
	return s.Gateway.Outcome(r.Context(), r.caller, r.PathValue("id"))
}

func (s *service) trace(r *request) (any, error) {
	days, err := strconv.Atoi(r.URL.Query().Get("days"))
	if err != nil || days < 1 || days > maxTraceDays {
		return nil, pbs.Refusef(pbs.InvalidRequest, "days must be from 1 to %d", maxTraceDays)
	}
	id, full, outcome, refusal := s.Gateway.History(r.caller, r.PathValue("id"))
	// The log outlasts the server's own record of whose job it was, so only a manager reads it then.
	if refusal != nil && (pbs.AsError(refusal).Code != pbs.UnknownJob || !s.Gateway.IsManager(r.caller)) {
		return nil, refusal
	}
	entries, err := s.Accounting.Find(id, time.Now(), days)
	if err != nil {
		return nil, err
	}
	if entries == nil && refusal != nil {
		return nil, refusal
	}
	trace := &api.Trace{ID: full, Records: []api.Record{}}
	for _, entry := range entries {
		trace.Records = append(trace.Records, api.Record{Time: entry.Time.Unix(), Source: "A", Text: api.Text(strings.SplitN(entry.Text, ";", 3)[2])})
	}
	for _, h := range outcome.Story {
		trace.Records = append(trace.Records, api.Record{Time: h.Time, Source: "S", Text: api.Text(h.Text)})
	}
	when := outcome.Completed
	if when == 0 {
		when = time.Now().Unix()
	}
	for line := range strings.FieldsFuncSeq(outcome.Comment+"\n"+outcome.Notes, func(r rune) bool { return r == '\n' }) {
		trace.Records = append(trace.Records, api.Record{Time: when, Source: "S", Text: api.Text(line)})
	}
	return trace, nil
}

func (s *service) act(r *request) (any, error) {
	action, err := decode[api.Action](r)
	if err == nil && action.Range != "" {
		err = r.turn.MarkCostly(r.Context())
	}
	if err != nil {
		return nil, err
	}
	results, err := s.Gateway.Act(r.Context(), r.caller, api.Verb(r.PathValue("verb")), action)
	return api.Results{Results: results}, err
}

func (s *service) objects(r *request) (any, error) {
	kind := api.Kind(r.PathValue("kind"))
	if kind == api.Node {
		if err := s.survey(r, backends.NodesAndJobs); err != nil {
			return nil, err
		}
	}
	return s.Gateway.Objects(r.caller, kind)
}

func (s *service) configure(r *request) (any, error) {
	directive, err := decode[api.Directive](r)
	if err != nil {
		return nil, err
	}
	findings, err := s.Gateway.Configure(r.caller, directive)
	return api.Configured{Findings: findings}, err
}

func (s *service) shutdown(r *request) (any, error) {
	if !s.Gateway.IsManager(r.caller) {
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	s.Log.Info().Stringer("by", r.caller).Msg("The server was asked to stop.")
	s.Shutdown()
	return struct{}{}, nil
}
