package api

import "github.com/pbsgate/pbsgate/translate"

// Kind is a kind of object in the configuration, and the last part of GET /v1/config/{kind}.
type Kind string

// The kinds of object.
const (
	Server      Kind = "server"
	Queue       Kind = "queue"
	Node        Kind = "node"
	Backend     Kind = "backend"
	Reservation Kind = "reservation"
	User        Kind = "user"
	Group       Kind = "group"
	Account     Kind = "account"
	QOS         Kind = "qos"
)

// Kinds lists them all, and PartyKinds those that carry the policy for some jobs.
var (
	PartyKinds = [...]Kind{User, Group, Account, QOS}
	Kinds      = append([]Kind{Server, Queue, Node, Backend, Reservation}, PartyKinds[:]...)
)

// KindNames is [Kinds] for a message.
const KindNames = "server, queue, node, backend, reservation, user, group, account or qos"

// The read-only attributes of a reservation that is in force, or will be: its present or next period, and the nodes
// that it takes. It has no end if it is permanent, and no hosts if it takes all.
const (
	AttrPeriodStart   = "period_start"
	AttrPeriodEnd     = "period_end"
	AttrReservedHosts = "reserved_hosts"
)

// Object is the server, or an object of another [Kind].
type Object struct {
	Name       string     `json:"name"`
	Attributes Attributes `json:"attributes"`
}

// Objects lists all objects of one kind, in the order of their creation. The nodes include those of Slurm backends,
// which have the attribute "backend" and only read-only attributes.
type Objects struct {
	Server  string   `json:"server"`
	Objects []Object `json:"objects"`
}

// Command is what a [Directive] does.
type Command string

// The commands of qmgr that change something.
const (
	Create Command = "create"
	Remove Command = "delete"
	Set    Command = "set"
	Unset  Command = "unset"
)

// Change is one attribute in a [Directive].
type Change struct {
	// Name is an attribute, or "attribute.resource", in any case.
	Name string `json:"name"`
	// Operator is "=", "+=" or "-=". It and Value are empty for Unset.
	Operator string `json:"operator,omitempty"`
	// Value is without quotes. Commas separate the members of a list.
	Value string `json:"value,omitempty"`
}

// Directive is the body of POST /v1/config. It changes one object, wholly or not at all.
type Directive struct {
	Command Command `json:"command"`
	Kind    Kind    `json:"kind"`
	// Name is empty for the server.
	Name    string   `json:"name,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Key keeps a repeated directive from being applied again.
	Key string `json:"key,omitempty"`
}

// Configured answers a [Directive].
type Configured struct {
	Findings []translate.Finding `json:"findings,omitempty"`
}

// MaxDirectives is the most in one [Batch], which the server does in one step.
const MaxDirectives = 500

// Batch is the body of POST /v1/config/batch. Its directives are applied in order, each wholly or not at all.
type Batch struct {
	Directives []Directive `json:"directives"`
	// StopAtRefusal leaves the directives after a refused one undone, and without a result.
	StopAtRefusal bool `json:"stop_at_refusal,omitempty"`
}
