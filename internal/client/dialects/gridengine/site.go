package gridengine

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// Arch is Grid Engine's name for this kind of machine. A cluster's hosts are taken to be all of one kind.
const Arch = "lx-" + runtime.GOARCH

// AllHosts is the host group of every host. Any other group is a property of nodes.
const AllHosts = "@allhosts"

// Site is a cluster as Grid Engine's users see it.
type Site struct{ *siteinfo.Site }

// NewSite takes nil for a site of which nothing is known.
func NewSite(server submit.Server) *Site { return &Site{siteinfo.New(server)} }

// NamesOf returns the test of whether a name, a pattern or a host group stands for the host.
func NamesOf(h siteinfo.Host) func(word string) bool {
	return func(word string) bool {
		if group, isGroup := strings.CutPrefix(word, "@"); isGroup {
			return word == AllHosts || slices.ContainsFunc(h.Properties, func(p string) bool { return Matches(group, p) })
		}
		return translate.SameHost(word, h.Name) || Matches(strings.ToLower(word), strings.ToLower(h.Name))
	}
}

// guesses reports whether the site has yet to name its parallel environments. Until then, the names that many sites
// use are taken in their usual senses.
func (s *Site) guesses() bool { return len(s.Vocabulary().ParallelEnvironments) == 0 }

// isOperator only chooses an answer. What a caller may do is up to the server.
func (s *Site) isOperator() bool {
	host, _ := os.Hostname()
	admits := func(list string) bool { return config.Admits(s.Attributes().Members(list), s.Caller().Name, host) }
	return !s.HasServer() || os.Getuid() == 0 || admits(config.AttrManagers) || admits(config.AttrOperators)
}
