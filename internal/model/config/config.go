// Package config holds what qmgr configures: the server, its queues, nodes, backends and reservations, and the
// users, groups, accounts and QOS that have a policy of their own. Each attribute is one row of a table. A [Config]
// is never changed: [Config.Apply] returns a new one.
package config

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Role is what a caller may do. Each role may do all that the ones before it may.
type Role int

// The roles. The owner is the user who runs the server.
const (
	User Role = iota
	Operator
	Manager
	Owner
)

// Optional is a value that may be unset, in which case it is the zero value.
type Optional[T any] struct {
	Value T
	IsSet bool
}

// Or returns the value if it is set, and fallback if not.
func (o Optional[T]) Or(fallback T) T {
	if o.IsSet {
		return o.Value
	}
	return fallback
}

func (o Optional[T]) orElse(other Optional[T]) Optional[T] {
	if o.IsSet {
		return o
	}
	return other
}

// Config is the whole configuration. The lists are in the order of creation.
type Config struct {
	Server       Server
	Queues       []*Queue
	Nodes        []*Node
	Backends     []*Backend
	Reservations []*Reservation
	// parties has a list for each of [api.PartyKinds].
	parties    [len(api.PartyKinds)][]*Party
	partyIndex map[backends.Party]*Party
}

// Policy holds the attributes that both the server and a queue have.
type Policy struct {
	MaxRunning, MaxUserRun, MaxGroupRun Optional[int]
	MaxUserQueuable                     Optional[int]
	KillDelay, KeepCompleted            Optional[int]
	HostACLEnabled                      Optional[bool]
	HostACL                             []string
	UserACLEnabled                      Optional[bool]
	UserACL                             []string
	ACLLogicOr, ACLGroupSloppy          Optional[bool]
	Defaults, Maxima                    pbs.Resources
	privileges
}

// Server is the server's attributes.
type Server struct {
	Policy
	Scheduling, QueryOtherJobs, ShowSuffix Optional[bool]
	Roots, Managers, Operators             []string
	DefaultQueue, DefaultBackend           string
	Available                              pbs.Resources
	// NextJobNumber is set only in the result of the directive that sets it. The gateway keeps the count.
	NextJobNumber              Optional[int]
	MaxArraySize, MaxSlotLimit Optional[int]
	MailFrom, MailDomain       string
	MailSubject, MailBody      string
	Sendmail                   string
	NoMailForce                Optional[bool]
	Comment, Dialect           string
	Listen, MetricsListen      string
	TorquePort                 Optional[int]
	TorqueSocket               string
	SubmitHosts, SharedPaths   []string
	AllowNodeSubmit            Optional[bool]
	// These two are in seconds.
	CertificateLifetime, NodeRequeueDelay Optional[int]
	// HistoryDays is for how long finished jobs are kept.
	HistoryDays      Optional[int]
	PbsdshExitStatus Optional[bool]
	// See [Server.Conventions] for these.
	NodePacking, LegacyVmem            Optional[bool]
	BareNodes, SlurmPPN, ExecHostStyle string
	MemScope, VmemScope                string
	// Projects, if there are any, are the only ones that a job with a direct launch may name.
	Projects []string
	words    vocabulary
	policy   scheduling
	shares   sharing
	inert    pbs.Resources
}

// The values of queue_type.
const (
	Execution = "Execution"
	Route     = "Route"
)

// Queue is one queue.
type Queue struct {
	Name string
	Policy
	Type                            string
	Priority, MaxQueuable           Optional[int]
	Enabled, Started, FromRouteOnly Optional[bool]
	GroupACLEnabled                 Optional[bool]
	GroupACL                        []string
	Minima                          pbs.Resources
	DisallowedTypes                 []string
	Destinations                    []string
	// Hosts are the only native nodes that its jobs may use, and Features what those must have.
	Hosts, Features    []string
	Backend, Partition string
	// Modified is seconds since the epoch.
	Modified int64
	inert    pbs.Resources
}

// Node is one node of the native backend.
type Node struct {
	Name        string
	Cores, GPUs Optional[int]
	// Memory is a size as the site wrote it. Without it, the node's own report counts.
	Memory     string
	Properties []string
	Partition  string
	// Generic is a list of "name:count".
	Generic []string
	Offline bool
	Note    string
	inert   pbs.Resources
}

// Backend is one Slurm cluster. The maps are lists of "from:to".
type Backend struct {
	Name                             string
	Type, URL, CAFile, APIVersion    string
	JWTKey, TokenFile, TokenCommand  string
	Partition, GPUPartition          string
	MaxJobs                          Optional[int]
	FeatureMap, AccountMap, QOSMap   []string
	ResourceMap                      []string
	UnknownResources, Spool, Program string
	Commands                         string
}

func (q *Queue) name() string   { return q.Name }
func (n *Node) name() string    { return n.Name }
func (b *Backend) name() string { return b.Name }

type named interface{ name() string }

func indexOf[T named](list []T, name string) int {
	return slices.IndexFunc(list, func(object T) bool { return object.name() == name })
}

func find[T named](list []T, name string) (object T) {
	if i := indexOf(list, name); i >= 0 {
		object = list[i]
	}
	return object
}

// Queue returns the named queue, or nil.
func (c *Config) Queue(name string) *Queue { return find(c.Queues, name) }

// Node returns the named node, or nil.
func (c *Config) Node(name string) *Node { return find(c.Nodes, name) }

// Backend returns the named Slurm backend, or nil.
func (c *Config) Backend(name string) *Backend { return find(c.Backends, name) }

// BackendOf returns the name of the backend that serves an execution queue.
func (c *Config) BackendOf(q *Queue) string {
	return cmp.Or(q.Backend, c.Server.DefaultBackend, backends.Native)
}
