package httpapi

import (
	"cmp"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (s *handlers) overview(r *request) (any, error) {
	if _, err := r.query(); err != nil {
		return nil, err
	}
	return s.Overview(r.Context(), r.caller)
}

func (s *handlers) listing(r *request) (any, error) {
	query, err := r.query("search", "user", "queue", "node", "stage", "sort", "descending", "offset", "limit")
	if err != nil {
		return nil, err
	}
	offset, offsetErr := strconv.Atoi(cmp.Or(query.Get("offset"), "0"))
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if offsetErr != nil || limitErr != nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "offset and limit must be whole numbers")
	}
	return s.Query.Listing(r.caller.Caller, api.ListingQuery{
		Search: query.Get("search"), User: query.Get("user"), Queue: query.Get("queue"), Node: query.Get("node"),
		Stage: api.Stage(query.Get("stage")), Sort: query.Get("sort"), Descending: query.Get("descending") == "true",
		Offset: offset, Limit: limit,
	})
}

func (s *handlers) details(r *request) (any, error) {
	return s.Query.Details(r.caller.Caller, r.PathValue("id"))
}

func (s *handlers) script(r *request) (any, error) {
	return s.Query.Script(r.caller.Caller, r.PathValue("id"))
}
