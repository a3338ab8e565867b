package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const dependAttribute = "depend"

// takeDependencies reads all dependencies that the settings ask for, in Torque's words or Moab's. In the settings that
// it returns, each has become a "depend" without a value. The gateway's goroutine must not call it.
func (list asked) takeDependencies(reader pbs.DependReader) (rest asked, depends pbs.Depends, err error) {
	for _, s := range list {
		values, read := []string{string(s.Value)}, reader.AddMoab
		switch s.Name {
		case dependAttribute:
			read = reader.Add
		case pbs.ResourcePrefix + dependAttribute:
		case "x":
			var others string
			values, others = cutMoabDependencies(string(s.Value))
			if others != "" || values == nil {
				rest = append(rest, api.Setting{Name: s.Name, Value: api.Text(others), Position: s.Position})
			}
		default:
			rest = append(rest, s)
			continue
		}
		for _, value := range values {
			rest = append(rest, api.Setting{Name: dependAttribute, Position: s.Position})
			if cause := read(&depends, value); cause != nil {
				detail := asked{s}.explain(s.Name, "depend=%.200s: %v", value, cause)
				return list, depends, pbs.Refusef(pbs.BadDependency, "%s", detail)
			}
		}
	}
	return rest, depends, nil
}

// cutMoabDependencies takes the entries "depend:VALUE" and "depend=VALUE" out of a value of -W x=.
func cutMoabDependencies(extensions string) (values []string, others string) {
	var kept []string
	for entry := range strings.SplitSeq(extensions, ";") {
		bare := strings.Trim(entry, ` "'`)
		name, value := bare, ""
		if i := strings.IndexAny(bare, ":="); i >= 0 {
			name, value = bare[:i], bare[i+1:]
		}
		if strings.EqualFold(name, dependAttribute) {
			values = append(values, strings.Trim(value, `"'`))
		} else {
			kept = append(kept, entry)
		}
	}
	return values, strings.Join(kept, ";")
}

// dependReader reads ids as this server's, and names as those of one user's jobs in qstat. A name stands for all such
// jobs that have yet to end, and for the newest in any case.
// Slurm's own jobs are looked up with the rights of the one who asks.
func (g *Gateway) dependReader(user, asker Caller) pbs.DependReader {
	byName := sync.OnceValue(func() map[string][]*pbs.Job {
		jobs := map[string][]*pbs.Job{}
		for job := range g.published.Load().rows() {
			if !job.ID.IsElement() && user.owns(job) {
				jobs[job.Name] = append(jobs[job.Name], job)
			}
		}
		return jobs
	})
	return pbs.DependReader{IsOwn: g.isAddressedHere, Foreign: g.foreignParents(asker), Named: func(name string) (ids []pbs.ID, err error) {
		jobs := byName()[name]
		if jobs == nil {
			return nil, fmt.Errorf("%s is neither a job id nor the name of a job of %s in qstat", name, user.user.Name)
		}
		newest := slices.MaxFunc(jobs, func(a, b *pbs.Job) int {
			return cmp.Or(cmp.Compare(a.Created, b.Created), a.ID.Compare(b.ID))
		})
		for _, job := range jobs {
			if job.Completed == 0 || job == newest {
				ids = append(ids, job.ID)
			}
		}
		return ids, nil
	}}
}
