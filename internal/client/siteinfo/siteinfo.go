// Package siteinfo tells the front ends and commands of other batch systems what a cluster has: its queues, hosts and
// jobs. Start with [New].
package siteinfo

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Site is a cluster as its users see it. It asks the server for each part when that is first needed.
// After a request has failed, the parts are empty and [Site.Err] says why.
type Site struct {
	// Attributes returns the server's, and Caller the user who runs the command.
	Attributes func() api.Attributes
	Vocabulary func() api.Vocabulary
	Hosts      func() []Host
	Queues     func() []Queue
	Caller     func() account.User

	// server is nil if there is none to ask.
	server submit.Server
	err    error
}

// Host is a node. Its sizes are in bytes, and like its load are zero until it has reported them.
type Host struct {
	Name, Backend string
	Slots, GPUs   int
	// BusySlots is set only for the host of another scheduler, and counts that one's own jobs too. TakenSlots counts
	// those of the jobs that the host lists.
	BusySlots, TakenSlots int
	Memory, FreeMemory    int64
	Load                  float64
	Down, Offline         bool
	Properties            []string
	// Counted has the names of its generic resources.
	Counted []string
}

// Queue is a queue, with its attributes as qmgr lists them.
type Queue struct {
	Name       string
	Attributes api.Attributes
}

// IsEnabled reports whether the queue takes jobs.
func (q Queue) IsEnabled() bool { return q.Attributes.Get(config.AttrEnabled) == pbs.FormatBool(true) }

// IsStarted reports whether the queue lets its jobs start.
func (q Queue) IsStarted() bool { return q.Attributes.Get(config.AttrStarted) == pbs.FormatBool(true) }

// New takes nil for a site of which nothing is known.
func New(server submit.Server) *Site {
	s := &Site{server: server}
	s.Attributes = sync.OnceValue(s.fetchAttributes)
	s.Vocabulary = sync.OnceValue(func() api.Vocabulary { return api.VocabularyOf(s.Attributes()) })
	s.Hosts = sync.OnceValue(func() []Host { return fetch(s, api.Node, hostOf) })
	s.Queues = sync.OnceValue(func() []Queue {
		return fetch(s, api.Queue, func(o api.Object) Queue { return Queue{o.Name, o.Attributes} })
	})
	s.Caller = sync.OnceValue(func() account.User {
		user, err := new(account.Directory).ByUID(uint32(os.Getuid()))
		s.err = cmp.Or(s.err, err)
		return user
	})
	return s
}

// HasServer reports whether there is one to ask.
func (s *Site) HasServer() bool { return s.server != nil }

// ServerName returns nothing if there is no server.
func (s *Site) ServerName() string {
	return strings.Join(fetch(s, api.Server, func(o api.Object) string { return o.Name }), "")
}

// Err returns the first failure to learn a part of the site.
func (s *Site) Err() error { return s.err }

func (s *Site) fetchAttributes() api.Attributes {
	if s.server == nil || s.err != nil {
		return nil
	}
	attributes, err := s.server.Attributes()
	s.err = err
	return attributes
}

func fetch[T any](s *Site, kind api.Kind, convert func(api.Object) T) (list []T) {
	if s.server == nil || s.err != nil {
		return nil
	}
	listed, err := s.server.Objects(kind)
	if err != nil {
		s.err = err
		return nil
	}
	for _, object := range listed.Objects {
		list = append(list, convert(object))
	}
	return list
}

func hostOf(node api.Object) Host {
	a := node.Attributes
	status := map[string]string{}
	for _, entry := range a.Members(config.AttrStatus) {
		name, value, _ := strings.Cut(entry, "=")
		status[name] = value
	}
	h := Host{
		Name: node.Name, Backend: cmp.Or(a.Get(config.AttrBackend), backends.Native),
		Properties: a.Members(config.AttrProperties),
		Down:       slices.Contains(a.Members(config.AttrState), "down"),
		Offline:    slices.Contains(a.Members(config.AttrState), "offline"),
	}
	// What a node has not reported is zero.
	h.Slots, _ = strconv.Atoi(cmp.Or(a.Get(config.AttrNP), "1"))
	h.BusySlots, _ = strconv.Atoi(a.Get(config.AttrDedicatedThreads))
	h.GPUs, _ = strconv.Atoi(a.Get(config.AttrGPUs))
	h.Memory, _ = translate.Amount("mem", cmp.Or(a.Get(config.AttrMemory), status["physmem"]))
	h.FreeMemory, _ = translate.Amount("mem", status["availmem"])
	h.Load, _ = strconv.ParseFloat(status["loadave"], 64)
	h.Counted = countedNames(a.Members(config.AttrGres))
	// The list is like "0,2-3/7.head,1/8.head".
	for _, entry := range a.Members(config.AttrJobs) {
		list, _, _ := strings.Cut(entry, "/")
		cores, _ := pbs.ParseIndexSet(list)
		h.TakenSlots += cores.Len()
	}
	return h
}

func countedNames(entries []string) (names []string) {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, ":")
		names = append(names, name)
	}
	return names
}

// HostsOf returns the hosts on which a queue's jobs may run. A routing queue has none.
func (s *Site) HostsOf(q Queue) []Host {
	if q.Attributes.Get(config.AttrQueueType) == config.Route {
		return nil
	}
	backend := cmp.Or(q.Attributes.Get(config.AttrBackend), s.Attributes().Get(config.AttrDefaultBackend), backends.Native)
	listed, features := q.Attributes.Members(config.AttrHostlist), q.Attributes.Members(config.AttrFeaturesRequired)
	return slices.DeleteFunc(slices.Clone(s.Hosts()), func(h Host) bool {
		lacks := func(feature string) bool {
			return !translate.MeetsFeature(feature, func(p string) bool { return slices.Contains(h.Properties, p) })
		}
		return h.Backend != backend || slices.ContainsFunc(features, lacks) ||
			(len(listed) > 0 && !translate.HasHost(listed, h.Name))
	})
}

// HostsFor returns the hosts of the named queue, or of the default queue. For a queue that has none, it returns all.
func (s *Site) HostsFor(queue string) []Host {
	queue = cmp.Or(queue, s.Attributes().Get(config.AttrDefaultQueue))
	if i := slices.IndexFunc(s.Queues(), func(q Queue) bool { return q.Name == queue }); i >= 0 {
		if own := s.HostsOf(s.Queues()[i]); len(own) > 0 {
			return own
		}
	}
	return s.Hosts()
}

// Preferred returns the default queue if that is a choice, or else the first. Queues that take no jobs come last.
func (s *Site) Preferred(choices []string) string {
	usual := s.Attributes().Get(config.AttrDefaultQueue)
	if slices.Contains(choices, usual) {
		choices = slices.Concat([]string{usual}, choices)
	}
	for _, name := range choices {
		isOpen := func(q Queue) bool { return q.Name == name && q.IsStarted() && q.IsEnabled() }
		if slices.ContainsFunc(s.Queues(), isOpen) {
			return name
		}
	}
	return choices[0]
}

// Properties returns those that any host has, sorted.
func (s *Site) Properties() []string {
	return s.gather(nil, func(h Host) []string { return h.Properties })
}

// Floating returns the names of the server's generic resources.
func (s *Site) Floating() []string {
	return countedNames(s.Attributes().Members(config.AttrFloatingGres))
}

// Counted returns the names of the generic resources of the hosts and of the server, sorted.
func (s *Site) Counted() []string {
	return s.gather(s.Floating(), func(h Host) []string { return h.Counted })
}

func (s *Site) gather(names []string, of func(Host) []string) []string {
	for _, h := range s.Hosts() {
		names = append(names, of(h)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
