package api

import "net/url"

// StreamProtocol is the Upgrade header of the routes that turn a request into a two-way stream.
const StreamProtocol = "pbsgate/1"

// Side is an end of an interactive job's terminal.
type Side string

// The sides.
const (
	UserSide Side = "user"
	JobSide  Side = "job"
)

// Terminal is the body of POST /v1/jobs/{id}/terminal. The server joins the two sides' streams.
type Terminal struct {
	Side Side `json:"side"`
}

// Task is the body of POST /v1/jobs/{id}/tasks, whose stream leads to one of the job's hosts.
type Task struct {
	Host string `json:"host"`
}

// NodeLinkPath returns the route on which a node's daemon connects.
func NodeLinkPath(name string) string { return "/v1/nodes/" + url.PathEscape(name) + "/link" }
