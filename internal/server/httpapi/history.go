package httpapi

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxChoices bounds the values of a parameter that may be repeated.
const maxChoices = 1000

// numbers reads the parameters that are whole numbers, and keeps the first refusal.
type numbers struct {
	query url.Values
	err   error
}

func (n *numbers) get(name string) int64 {
	value, err := strconv.ParseUint(cmp.Or(n.query.Get(name), "0"), 10, 50)
	if err != nil && n.err == nil {
		n.err = pbs.Refusef(pbs.InvalidRequest, "%s must be a whole number from 0 to 2^50", name)
	}
	return int64(value)
}

func (r *request) boundedQuery(names ...string) (url.Values, error) {
	query, err := r.query(names...)
	for name, values := range query {
		if len(values) > maxChoices {
			return nil, pbs.Refusef(pbs.InvalidRequest, "%s may be given at most %d times", name, maxChoices)
		}
	}
	return query, err
}

func (s *handlers) history(r *request) (any, error) {
	query, err := r.boundedQuery("id", "mine", "user", "group", "account", "project", "queue", "backend", "name", "search",
		"since", "until", "failed", "runs", "attribute", "order", "descending", "offset", "limit", "after", "count")
	if err != nil {
		return nil, err
	}
	n := numbers{query: query}
	q := api.HistoryQuery{
		IDs: query["id"], Mine: query.Get("mine") == "true", Users: query["user"], Groups: query["group"],
		Accounts: query["account"], Projects: query["project"], Queues: query["queue"], Backends: query["backend"],
		Name: query.Get("name"), Search: query.Get("search"), Since: n.get("since"), Until: n.get("until"),
		Failed: query.Get("failed") == "true", Runs: query.Get("runs") == "true", Attributes: query["attribute"],
		Order: api.HistoryOrder(query.Get("order")), Descending: query.Get("descending") == "true",
		Offset: int(n.get("offset")), Limit: int(n.get("limit")), After: query.Get("after"),
		Count: query.Get("count") == "true",
	}
	if n.err != nil {
		return nil, n.err
	}
	return s.Query.Finished(r.Context(), r.caller.Caller, q)
}

func (s *handlers) finished(r *request) (any, error) {
	return s.Query.Detail(r.Context(), r.caller.Caller, r.PathValue("id"))
}

func (s *handlers) resubmit(r *request, body *api.Resubmission) (any, error) {
	return s.ResubmitFailed(r.Context(), r.caller, r.PathValue("id"), body.Key)
}

func (s *handlers) loadHistory(r *request) (any, error) {
	return s.LoadHistory(r.Context(), r.caller, func() (*api.LogRecords, error) { return decode[api.LogRecords](r) })
}

func (s *handlers) historyState(r *request) (any, error) { return s.Query.Past.State(r.Context()), nil }

func (s *handlers) usage(r *request) (any, error) {
	query, err := r.boundedQuery("by", "step", "since", "until", "user", "group", "account", "queue", "backend")
	if err != nil {
		return nil, err
	}
	n := numbers{query: query}
	q := api.UsageQuery{
		By: api.UsageKey(query.Get("by")), Step: api.UsageStep(query.Get("step")), Since: n.get("since"),
		Until: n.get("until"), Users: query["user"], Groups: query["group"], Accounts: query["account"],
		Queues: query["queue"], Backends: query["backend"],
	}
	if n.err != nil {
		return nil, n.err
	}
	return s.Query.Usage(r.Context(), r.caller.Caller, q)
}
