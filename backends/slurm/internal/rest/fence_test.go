package rest

import (
	"context"
	"errors"
	"syscall"
	"testing"
)

func TestNothingIsChangedWithoutTheLead(t *testing.T) {
	m := newMock(t, "v0.0.45")
	lost := func(context.Context) error { return errors.New("the lead is lost") }
	c := connect(t, Config{URL: m.URL, JWTKey: writeFile(t, "key"), Self: "alice", Confirm: lost})
	ctx, job := t.Context(), Job{ID: 1, User: "alice", State: Running}
	_, submitErr := c.Submit(ctx, "alice", everything())
	for name, err := range map[string]error{
		"submit": submitErr, "release": c.Hold(ctx, "alice", 1, false), "comment": c.SetComment(ctx, "alice", 1, "new"),
		"cancel": c.Cancel(ctx, "alice", job), "signal": c.Signal(ctx, "alice", job, syscall.SIGURG),
	} {
		if !errors.Is(err, errNotConfirmed) || !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v, want an outage for want of the lead", name, err)
		}
	}
	m.Close()
	equal(t, "the requests that arrived", []string{"GET ping"}, m.seen)
}
