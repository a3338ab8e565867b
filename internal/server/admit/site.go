package admit

import (
	"cmp"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// Site is a server as admission sees it at one moment.
type Site struct {
	pbs.Here
	Config *config.Config
	// Backends are only asked to check jobs and to list their nodes.
	Backends backends.Set
	Requests *pbs.RequestCache
	// Load returns how many unfinished jobs a user would have in a queue if the job were there too. An empty name stands
	// for all. Without Load, the server has no other jobs.
	Load func(job *pbs.Job, queue, user string) int
	Now  time.Time
}

// NodeSizes returns the cores of each of a backend's nodes.
func (s *Site) NodeSizes(backend string) map[string]int {
	sizes := map[string]int{}
	if s.Backends.Plans(backend) {
		// Its nodes are those of the configuration, which can be read without its lock.
		for _, n := range s.Config.Nodes {
			sizes[n.Name] = n.Cores.Value
		}
	} else if b := s.Backends[backend]; b != nil {
		for _, n := range b.Nodes() {
			sizes[n.Name] = n.Cores
		}
	}
	return sizes
}

// Rehearse returns the job that would be stored, and its variables. It takes the submitter for an ordinary user who has
// the name and the group that the job asks for, and the jobs that it depends on for ones that exist.
func (s *Site) Rehearse(request *api.Submission, users Users) (job *pbs.Job, environment []string, err error) {
	first := func(name string) string {
		setting, _ := Asked(request.Settings).Find(name)
		entry, _, _ := strings.Cut(string(setting.Value), ",")
		entry, _, _ = strings.Cut(entry, "@")
		return cmp.Or(entry, "someone")
	}
	const nobody = 65534
	groups := []account.Group{{Name: first(pbs.AttrGroupList)}}
	user := account.User{Name: first(pbs.AttrUserList), UID: nobody, Groups: groups}
	sub, err := s.Receive(access.Caller{User: user, Host: s.Host}, request, users)
	if err != nil {
		return nil, nil, err
	}
	sub.Request = Read(sub.Settings, AnyJob())
	job, _, err = s.Admit(sub, 0, func(*pbs.Job) error { return nil })
	return job, sub.Payload.Environment, err
}
