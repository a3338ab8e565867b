package api

import (
	"slices"
	"testing"
)

func TestTokenCannotHoldALineBreak(t *testing.T) {
	got := ParseRemote("head:1,ab,secret\r\nPbsgate-User: 0")
	if got != nil {
		t.Errorf("got %v, want nothing", got)
	}
}

// The sample must never change: a job's commands may be of a later release than the server that wrote it.
func TestFileOfAJobsServersStaysReadable(t *testing.T) {
	if got := ParseJobServers("addresses1 head:1,[::1]:2\n"); !slices.Equal(got, []string{"head:1", "[::1]:2"}) {
		t.Errorf("got %q", got)
	}
	if got := ParseJobServers("addresses2 head:1\n"); got != nil {
		t.Errorf("a newer format gave %q", got)
	}
}
