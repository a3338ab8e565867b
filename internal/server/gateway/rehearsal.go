package gateway

import (
	"cmp"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Rehearsal answers submissions as a server without jobs would, and keeps none of them. It is safe for concurrent use.
type Rehearsal struct{ g *Gateway }

// NewRehearsal returns the rehearsal of the named server. The backends are only asked to check jobs and list nodes.
func NewRehearsal(
	server string, c *config.Config, byName map[string]backends.Backend, accounts *account.Directory,
) *Rehearsal {
	s, runners := newState(), runnerSet{}
	s.config = c
	for name, b := range byName {
		runners[name] = &runner{Backend: b}
	}
	g := &Gateway{
		opts:  Options{Identity: store.Identity{Name: server}, Host: server, Accounts: accounts},
		index: newIndex(s),
	}
	g.published.Store(s)
	g.runners.Store(&runners)
	return &Rehearsal{g}
}

// Submit returns the job that would be stored, and its variables. It takes the submitter for an ordinary user who has
// the name and the group that the job asks for, and the jobs that it depends on for ones that exist.
func (r *Rehearsal) Submit(request *api.Submission) (job *pbs.Job, environment []string, err error) {
	first := func(name string) string {
		setting, _ := admit.Asked(request.Settings).Find(name)
		entry, _, _ := strings.Cut(string(setting.Value), ",")
		entry, _, _ = strings.Cut(entry, "@")
		return cmp.Or(entry, "someone")
	}
	const nobody = 65534
	user := account.User{Name: first("User_List"), UID: nobody, Groups: []account.Group{{Name: first("group_list")}}}
	copied := *request // Sorting the settings may add to the findings.
	s, err := r.g.newSubmission(Caller{user: user, host: r.g.opts.Host}, &copied)
	if err != nil {
		return nil, nil, err
	}
	s.request = admit.Read(s.settings, admit.AnyJob())
	t := &tx{state: r.g.published.Load(), g: r.g, now: time.Now().Unix()}
	job, _, err = t.admit(s, func(*pbs.Job) error { return nil })
	return job, s.payload.Environment, err
}
