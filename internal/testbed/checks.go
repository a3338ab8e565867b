package testbed

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Check is [Check] for the cluster's test.
func (c *Cluster) Check(err error) {
	c.T.Helper()
	Check(c.T, err)
}

// Equal fails the test if two values differ.
func Equal(t testing.TB, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Equal is [Equal] for the cluster's test.
func (c *Cluster) Equal(what string, want, got any) {
	c.T.Helper()
	Equal(c.T, what, want, got)
}

// Expect ends the test unless a command had the exit status, and each of the texts on either stream.
func (c *Cluster) Expect(r Result, status int, texts ...string) {
	c.T.Helper()
	missing := func(text string) bool { return !strings.Contains(r.Stdout+r.Stderr, text) }
	if r.Status != status || slices.ContainsFunc(texts, missing) {
		c.T.Fatalf("got %v, want status %d and %q", r, status, texts)
	}
}

// Contains fails the test unless text holds each of the parts.
func (c *Cluster) Contains(text string, parts ...string) {
	c.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.T.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// Refused fails the test unless a command failed and gave the cause on stderr.
func (c *Cluster) Refused(r Result, cause string) {
	c.T.Helper()
	if r.Status == 0 || !strings.Contains(r.Stderr, cause) {
		c.T.Errorf("got %v, want a refusal with %q", r, cause)
	}
}
