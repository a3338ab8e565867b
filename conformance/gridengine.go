package conformance

import (
	"cmp"
	"context"
	_ "embed" // for the shell files
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

var (
	//go:embed gridengine/prelude.sh
	gridEnginePrelude string
	//go:embed gridengine/qsub.sh
	gridEngineQsub string
	//go:embed gridengine/cleanup.sh
	gridEngineCleanup string
)

// harness is the shell code around a case, which depends on the system whose commands the case uses.
type harness struct{ helpers, qsub, cleanup string }

func (c *testCase) harness() harness {
	if c.authority == observedOnGridEngine {
		return harness{gridEnginePrelude, gridEngineQsub, gridEngineCleanup}
	}
	return harness{scriptHelpers, qsubScript, cleanup}
}

// lacksDialect describes the commands that a case needs and the site does not have, or returns "". pbsgate speaks Grid
// Engine's dialect to whoever asks for it.
func (s *site) lacksDialect(c *testCase) string {
	switch wanted := c.authority == observedOnGridEngine; {
	case wanted && !s.gridEngine && !s.pbsgate:
		return "Grid Engine's commands"
	case !wanted && s.gridEngine:
		return "PBS commands"
	}
	return ""
}

// learnGridEngine surveys a site whose commands speak Grid Engine, and does nothing for any other.
func (s *site) learnGridEngine(ctx context.Context) error {
	help, _ := s.ask(ctx, `qstat -help 2>&1 </dev/null | head -n 1`)
	product, _, _ := strings.Cut(help, " ")
	if s.gridEngine = slices.Contains([]string{"SGE", "GE", "OGS/GE", "UGE", "AGE"}, product); !s.gridEngine {
		return nil
	}
	s.system = "Grid Engine: " + strings.TrimSpace(help)
	listing, err := s.ask(ctx, "qconf -sql")
	if err != nil {
		return fmt.Errorf("cannot survey the cluster: qconf: %w", err)
	}
	if s.queues = strings.Fields(listing); len(s.queues) > 0 {
		s.defaultQueue = s.queues[0]
	}
	s.queue = cmp.Or(s.chosenQueue, s.defaultQueue)
	if !slices.Contains(s.queues, s.queue) {
		return fmt.Errorf("there is no queue %q; the cluster has %s", s.queue, strings.Join(s.queues, ", "))
	}
	server, _ := s.ask(ctx, "qconf -sss")
	s.server = strings.TrimSpace(server)
	// An instance in service has no sixth column, which would hold its states.
	instances, _ := s.ask(ctx, "SGE_LONG_QNAMES=200 qstat -f -q "+shellword.Quote(s.queue)+
		` | awk '$1 ~ /@/ && NF == 5 { sub(/.*@/, "", $1); sub(/.*\//, "", $3); print $1, $3 }'`)
	for line := range strings.Lines(instances) {
		name, slots, _ := strings.Cut(strings.TrimSpace(line), " ")
		cores, _ := strconv.Atoi(slots) // A node of no cores meets no need.
		s.nodes = append(s.nodes, node{name: name, cores: cores})
	}
	return ctx.Err()
}
