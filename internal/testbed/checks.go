package testbed

import (
	"strings"

	"github.com/google/go-cmp/cmp"
)

// Check ends the test if there is an error.
func (c *Cluster) Check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Equal fails the test if two values differ.
func (c *Cluster) Equal(what string, want, got any) {
	c.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains fails the test unless text holds each of the parts.
func (c *Cluster) Contains(text string, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// Refused fails the test unless a command failed and gave the cause on stderr.
func (c *Cluster) Refused(r Result, cause string) {
	c.t.Helper()
	if r.Status == 0 || !strings.Contains(r.Stderr, cause) {
		c.t.Errorf("got %v, want a refusal with %q", r, cause)
	}
}

// Manage is [Cluster.Must] for the manager.
func (c *Cluster) Manage(snippet string) string {
	c.t.Helper()
	return c.must(c.Manager, snippet)
}
