package pbs

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pbsgate/pbsgate/internal/base/shared"
	"github.com/pbsgate/pbsgate/translate"
)

// wording is all that a request is read from, other than the resource list.
type wording struct {
	tasks, extensions string
	dialect           translate.Dialect
	conventions       translate.Conventions
	exclusive         bool
}

func (s *Settings) wording() wording {
	w := wording{s.Tasks, s.Extensions, translate.Torque, s.Conventions.Conventions, s.Exclusive}
	if s.Dialect == ProDialect || s.Block || s.ProIndexes != "" {
		w.dialect = translate.PBSPro
	}
	if s.Extras != nil && s.Extras.Slots != (Slots{}) {
		// The site's conventions are about words that the user did not write.
		w.conventions = translate.Conventions{MemoryPerNode: bytesIn(s.Extras.Slots.HostMemory) > 0}
	}
	return w
}

// Request translates everything that the settings ask for.
func (s *Settings) Request() (translate.Request, []translate.Finding, error) {
	w, list := s.wording(), make([]translate.Resource, len(s.Resources))
	for i, r := range s.Resources {
		list[i] = r.Resource
	}
	for task := range strings.FieldsSeq(w.tasks) {
		if task != translate.Tasks {
			list = append(list, translate.Resource{Name: translate.Tasks, Value: task})
		}
	}
	if w.extensions != "" {
		list = append(list, translate.Resource{Name: translate.Extensions, Value: w.extensions})
	}
	request, findings, err := w.conventions.Parse(list, w.dialect)
	request.Exclusive = request.Exclusive || w.exclusive
	return request, findings, err
}

// AppendRequest adds to a key all that the request is read from, except the places of the words in a script.
func (s *Settings) AppendRequest(key shared.Key) shared.Key {
	w := s.wording()
	key = key.Texts(w.tasks, w.extensions).Flags(w.exclusive, w.dialect == translate.PBSPro)
	key = appendConventions(key, w.conventions).Numbers(int64(len(s.Resources)))
	for i := range s.Resources {
		key = key.Texts(s.Resources[i].Name, s.Resources[i].Value)
	}
	return key
}

// RequestCache remembers the latest requests, since a job's is needed several times and jobs come in runs of like
// ones. Its zero value is ready, and it is safe for concurrent use.
type RequestCache struct {
	latest [8]atomic.Pointer[reading]
	count  atomic.Uint32
}

type reading struct {
	wording   wording
	resources Resources
	request   translate.Request
	findings  []translate.Finding
}

// Request is [Settings.Request], except that the request's lists are shared and must not be written to.
func (c *RequestCache) Request(s *Settings) (translate.Request, []translate.Finding, error) {
	w := s.wording()
	for i := range c.latest {
		if r := c.latest[i].Load(); r != nil && r.wording == w && slices.Equal(r.resources, s.Resources) {
			return r.request, slices.Clone(r.findings), nil
		}
	}
	request, findings, err := s.Request()
	if err == nil {
		c.latest[c.count.Add(1)%uint32(len(c.latest))].Store(&reading{w, s.Resources, request, slices.Clone(findings)})
	}
	return request, findings, err
}
