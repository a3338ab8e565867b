package gateway

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// randomUser sends requests whose values lie at and beyond the edges of what is admitted.
type randomUser struct {
	*rig
	random *rand.Rand
	// admitted counts the requests that were not refused.
	admitted int
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (u *randomUser) id() string {
	return fmt.Sprint(u.random.Int64N(u.Query.State().NextJob+1), pick(u.random, "", "", "[]", "[]", "[1]", "[2]"))
}

func (u *randomUser) value() string {
	return pick(u.random, "", " ", "0", "1", "-1", "7", "1023", "2147483647", "3000000000", "9223372036854775807", "True",
		"n", "oe", "u", "a", "a,b", "a@b:c", "/a", "8000000tb", "99999999:00:00", "2:ppn=4", "\xff", "a\nb", "pbspro",
		"1-2%3000000000", "2147483646-2147483647%2147483647", strings.Repeat("x", 300), strings.Repeat("y", 60_000))
}

func (u *randomUser) settings() (list []api.Setting) {
	names := []string{"Resource_List.walltime", "Resource_List.mem", "Resource_List.nodes", "Resource_List.feature"}
	for _, a := range pbs.Attributes() {
		if a.Set != nil && a.Name != "proxy_user" {
			names = append(names, a.Name)
		}
	}
	for range u.random.IntN(3) {
		list = append(list, api.Setting{Name: pick(u.random, names...), Value: api.Text(u.value())})
	}
	if u.random.IntN(4) == 0 {
		kind := pick(u.random, "afterok:", "afterany:", "after:", "beforeany:")
		list = append(list, settings("depend="+pick(u.random, kind+u.id(), kind+u.id()+":"+u.id(), "on:1"))...)
	}
	return list
}

func (u *randomUser) submitOne() {
	array := pick(u.random, "", "", "job_array_request=1-4", "job_array_request=1-9:2%1", "array_indices_submitted=1-3")
	submission := &api.Submission{Script: "true", Settings: append(settings(array), u.settings()...)}
	_, err := u.Submit(u.owner, submission)
	u.admitted += countIf(err == nil)
}

func (u *randomUser) actOnce() {
	verb := pick(u.random, api.Alter, api.Alter, api.Alter, api.Hold, api.Release, api.Delete)
	a := &api.Action{Jobs: []string{u.id()}, Range: pick(u.random, "", "", "1-3")}
	if verb == api.Alter {
		a.Settings = u.settings()
	}
	// Nobody answers for the backend meanwhile, so the action must not wait for it.
	ctx, cancel := context.WithCancel(u.t.Context())
	cancel()
	results, err := u.Act(ctx, u.owner, verb, a)
	u.admitted += countIf(err == nil && results[0].Error == nil)
}

func (u *randomUser) endOne() {
	open := slices.DeleteFunc(slices.Collect(u.Query.State().Rows()), func(job *pbs.Job) bool { return !job.IsOpen() })
	if len(open) > 0 {
		status := pick(u.random, succeeded, backends.Status{Phase: backends.Withdrawn})
		u.report(pick(u.random, open...).ID.String(), status)
	}
}

func TestWhateverIsAdmittedLoadsAgain(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			u := &randomUser{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0))}
			u.configure(fmt.Sprint("set server scheduling=", seed%2))
			for range 8 {
				for range 60 {
					pick(u.random, u.submitOne, u.actOnce, u.actOnce, u.endOne)()
				}
				u.drain()
				before := slices.Collect(u.Query.State().Rows())
				u.restarted()
				after := slices.Collect(u.Query.State().Rows())
				if diff := cmp.Diff(before, after, cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("(-admitted +loaded):\n%.4000s", diff)
				}
			}
			if u.admitted < 60 {
				t.Errorf("only %d requests were admitted", u.admitted)
			}
		})
	}
}

func TestJobWithWordsThatAreNoLongerAdmittedIsHeldUntilAltered(t *testing.T) {
	r := newRig(t)
	r.configure("set server scheduling=False")
	id := r.submit("Resource_List.nodes=1")
	must(t, r.do(func(t *tx) error {
		t.amend(r.job(id), func(next *pbs.Job) {
			next.Resources = slices.Clone(next.Resources)
			next.Resources[0].Value = "1:ppn="
		})
		return nil
	}))
	r.restarted()
	r.configure("set server scheduling=True")
	equal(t, "the state", pbs.Held, r.job(id).State())
	equal(t, "whether the comment says why", true, strings.Contains(r.job(id).Comment, "no longer accepted"))
	equal(t, "qalter", 0, r.act(api.Alter, api.Action{Jobs: []string{id}, Settings: settings("Resource_List.nodes=1")}))
	equal(t, "qrls", 0, r.act(api.Release, api.Action{Jobs: []string{id}}))
	equal(t, "whether the backend has it", true, r.job(id).IsOpen())
}
