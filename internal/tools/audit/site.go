package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/server"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// anySlurm chooses Slurm without naming one of the site's backends.
	anySlurm = "slurm"
	// spareQueue takes the jobs whose own queue cannot be had. No real queue can have its name.
	spareQueue = "*"
	// plenty is the number of GPUs of a node that may have any.
	plenty = 1 << 16
)

// leniency is how much of the site a job is spared, so that one refusal does not hide the next.
type leniency int

const (
	strict leniency = iota
	// routed lets a job into a queue that takes only routed ones, since a log names the queue in which a job ran.
	routed
	withoutLimits
	withoutNodes
	leniencies
)

// Options say what to rate against.
type Options struct {
	Site *siteconfig.Site
	// Source says where the configuration came from.
	Source string
	// Backend is "native", "slurm" or the name of a Slurm backend. Without it, each queue keeps its own.
	Backend string
	// Commands are those of Torque, Maui and Moab that pbsgate has.
	Commands []string
	// Misuse says why one of them would refuse a command line, or nothing.
	Misuse func(name string, args []string) string
}

// Site is what scripts are rated against. It is safe for concurrent use.
type Site struct {
	options   Options
	config    *config.Config
	accounts  *account.Directory
	variants  [leniencies]*admit.Site
	variables []string
	// used lists the backends that serve a queue, and nodes counts theirs.
	used  []string
	nodes int
	// favoured are the parties as whom a job is tried if it gets nowhere as an ordinary user's.
	favoured                      []backends.Party
	hasPartyMaxima, hasPartitions bool
	reservations                  []backends.Reservation
}

// NewSite fails if there is no such backend.
func NewSite(o Options) (*Site, error) {
	s := &Site{options: o, config: variant(o.Site.Config, strict), accounts: &account.Directory{}}
	if err := s.chooseBackend(); err != nil {
		return nil, err
	}
	for _, q := range s.config.Queues {
		if name := s.config.BackendOf(q); q.Type == config.Execution && !slices.Contains(s.used, name) {
			s.used = append(s.used, name)
		}
	}
	if s.used == nil {
		s.used = []string{s.config.BackendOf(&config.Queue{})}
	}
	for _, name := range s.used {
		s.nodes += len(s.nodesOf(name))
	}
	policy := s.config.Policy()
	s.favoured, s.reservations, s.hasPartitions = favoured(s.config), policy.Reservations, len(policy.Partitions) > 0
	for _, kind := range api.PartyKinds {
		s.hasPartyMaxima = s.hasPartyMaxima ||
			slices.ContainsFunc(s.config.Parties(kind), func(p *config.Party) bool { return len(p.Maxima) > 0 })
	}
	all, name := s.backends(), cmp.Or(o.Site.Server, "the new one")
	for l := range leniencies {
		s.variants[l] = &admit.Site{
			Here: pbs.Here{Name: name, Host: name}, Config: variant(s.config, l), Backends: all, Requests: &pbs.RequestCache{},
		}
	}
	return s, s.learnVariables()
}

func (s *Site) chooseBackend() error {
	c, name := s.config, s.options.Backend
	switch {
	case name == "":
		return nil
	case name == anySlurm && c.Backend(name) == nil:
		// The queues that are on some Slurm already stay there.
		if len(c.Backends) == 0 {
			c.Backends = []*config.Backend{{Name: anySlurm}}
		}
		c.Server.DefaultBackend = cmp.Or(c.Backend(c.Server.DefaultBackend), c.Backends[0]).Name
	case name == backends.Native || c.Backend(name) != nil:
		c.Server.DefaultBackend = name
	default:
		choices := []string{backends.Native, anySlurm}
		for _, b := range c.Backends {
			choices = append(choices, b.Name)
		}
		return fmt.Errorf("there is no backend %q; write one of %s", name, strings.Join(slices.Compact(choices), ", "))
	}
	for _, q := range c.Queues {
		if name != anySlurm || q.Backend == backends.Native {
			q.Backend = ""
		}
	}
	return nil
}

// nodesOf takes a Slurm whose nodes are unknown to get the site's own.
func (s *Site) nodesOf(backend string) []backends.Node {
	seen := s.options.Site.Nodes
	if len(seen[backend]) > 0 {
		return seen[backend]
	}
	nodes := slices.Clone(seen[backends.Native])
	if nodes == nil {
		nodes = s.config.NativeNodes()
	}
	// Files that give some node's GPUs are taken to give all.
	stated := s.options.Site.Server == "" && slices.ContainsFunc(nodes, func(n backends.Node) bool { return n.GPUs > 0 })
	for i := range nodes {
		if nodes[i].GPUs < 0 && stated {
			nodes[i].GPUs = 0
		} else if nodes[i].GPUs < 0 && backend != backends.Native {
			nodes[i].GPUs = plenty
		}
	}
	return nodes
}

// backends returns real ones that are never run.
func (s *Site) backends() backends.Set {
	limits := quota.NewLedger()
	limits.SetRules(s.config.Limits())
	own := native.New(zerolog.Nop(), limits)
	own.SetPolicy(s.config.Policy())
	own.SetNodes(s.nodesOf(backends.Native))
	all := backends.Set{backends.Native: own}
	for _, settings := range s.config.Backends {
		options := server.SlurmOptions(*settings)
		options.Limits = limits
		b := slurm.New(options)
		b.Assume(s.nodesOf(settings.Name))
		all[settings.Name] = b
	}
	return all
}

// variant returns a copy of the configuration. None has access lists, since nobody knows who would submit a script.
func variant(original *config.Config, l leniency) *config.Config {
	c := *original
	yes := config.Optional[bool]{Value: true, IsSet: true}
	relax := func(p *config.Policy) {
		p.UserACLEnabled.Value, p.HostACLEnabled.Value = false, false
		if l >= withoutLimits {
			p.Maxima, p.MaxUserQueuable = nil, config.Optional[int]{}
		}
	}
	relax(&c.Server.Policy)
	c.Queues = nil
	for _, shared := range original.Queues {
		q := *shared
		relax(&q.Policy)
		// A stopped routing queue would keep a job from the checks that follow.
		q.Started, q.GroupACLEnabled.Value = yes, false
		q.FromRouteOnly.Value = q.FromRouteOnly.Value && l == strict
		if l >= withoutLimits {
			q.Enabled, q.Minima, q.DisallowedTypes, q.MaxQueuable = yes, nil, nil, config.Optional[int]{}
		}
		c.Queues = append(c.Queues, &q)
	}
	if l >= withoutLimits {
		c.Queues = append(c.Queues, &config.Queue{Name: spareQueue, Type: config.Execution, Enabled: yes})
		c.Server.DefaultQueue = spareQueue
		c.Server.MaxArraySize = config.Optional[int]{}
		c.Server.MaxSlotLimit = config.Optional[int]{}
	}
	if l == withoutNodes {
		c.Server.Available = c.Server.Available.With(pbs.Resource{Resource: translate.Resource{Name: "nodect", Value: "1"}})
	}
	return &c
}

// learnVariables follows a job that is given every variable there is, from qsub to its node.
func (s *Site) learnVariables() error {
	job, err := submit.Prepare(submit.Invocation{
		Args: []string{"-d", "/", "-D", "/"}, Stdin: strings.NewReader("true"), Dir: "/", Offline: true,
		Environ: []string{"HOME=/", "LOGNAME=u", "PATH=/", "MAIL=/", "SHELL=/", "LANG=C", "TZ=UTC"},
	})
	if err != nil {
		return err
	}
	bare := *s.variants[strict]
	bare.Config = variant(&config.Config{}, withoutNodes)
	_, submitted, err := bare.Rehearse(&job.Submission, admit.Users{ByName: s.accounts.ByName})
	s.variables = jobenv.Names(submitted)
	return err
}

func (s *Site) onlyNative() bool { return slices.Equal(s.used, []string{backends.Native}) }

// describe says what the ratings rest on.
func (s *Site) describe() Basis {
	b := Basis{
		Backend: strings.Join(s.used, " and "), Configuration: s.options.Source, Queues: len(s.config.Queues), Nodes: s.nodes,
	}
	note := func(limit string) { b.Limits = append(b.Limits, limit) }
	if b.Queues == 0 {
		note("No queues are known, so every queue is taken to exist and to have no limits. " +
			"Give --qmgr FILE, or start the server.")
	}
	if b.Nodes == 0 {
		note("No nodes are known, so every request is taken to fit. Give --nodes-file FILE, or start the server.")
	}
	unmeasured := func(name string) bool {
		return slices.ContainsFunc(s.nodesOf(name), func(n backends.Node) bool { return n.Memory == 0 })
	}
	if slices.ContainsFunc(s.used, unmeasured) {
		note("The memory of some nodes is not known, and is taken to be enough. Add memory=SIZE to their lines.")
	}
	for _, name := range s.used {
		if name != backends.Native && len(s.options.Site.Nodes[name]) == 0 && b.Nodes > 0 {
			note("The backend " + name + " is taken to get the site's nodes, with their properties as features.")
		}
	}
	if !s.onlyNative() {
		note("Slurm's partitions, accounts and QOS are not checked.")
	}
	note("Access lists and a submit filter are not considered, nor the options with which a script is submitted.")
	return b
}
