package backends

import (
	"cmp"
	"time"
)

// Policy is how the native backend orders and places jobs.
type Policy struct {
	// The weights are points of priority for a minute of waiting, a unit of the queue's priority, a unit of the
	// job's own, and a core.
	WaitWeight, QueueWeight, JobWeight, SizeWeight float64
	// These are points for a node, a megabyte, a second of walltime and a core-second that a job asks for.
	NodeWeight, MemoryWeight, WalltimeWeight, CoreSecondWeight float64
	// ExpansionWeight is for a unit of the expansion factor, which is 1 + wait / max(walltime, ExpansionFloor).
	ExpansionWeight float64
	ExpansionFloor  time.Duration
	// Unless zero, these bound the minutes of waiting that count, and the expansion factor.
	WaitCap, ExpansionCap float64
	// SizeCap bounds the points for cores, nodes, memory and time together, unless it is zero.
	SizeCap float64
	// FairShare, unless nil, returns the points that past use gives or takes at a time. It must not block.
	FairShare func(time.Time) func(Credentials) float64
	// Depth is the number of waiting jobs that get a reservation. With zero there is no backfill: jobs start
	// strictly in order.
	Depth      int
	Allocation Allocation
	// Floating counts the generic resources that belong to no node, such as licences.
	Floating     map[string]int64
	Reservations []Reservation
	// Treatments has an entry for each party with settings of its own, and for [Default] and the server.
	Treatments map[Party]Treatment
	// Partitions lists those that have nodes, if the site has any. No job spans two.
	Partitions []string
	// NodeSets are properties that mark like nodes. A job keeps to one set, or with LooseNodeSets does if it can.
	NodeSets      []string
	LooseNodeSets bool
}

// Treatment is what a job gets for one of its parties.
type Treatment struct {
	// Points are added to its priority, and the weights to those of the policy.
	Points, WaitWeight, ExpansionWeight float64
	// NoBackfill starts it only in its turn, and NoReservation only where it delays no job that has a reservation.
	NoBackfill, NoReservation bool
	// Preempts lets it take the place of a Preemptible job. Preemption and Grace say how such a job yields.
	Preempts, Preemptible bool
	Preemption            PreemptionMode
	Grace                 time.Duration
	// Hosts, unless nil, are the only nodes that it may use. They must have all of Features.
	Hosts    map[string]bool
	Features []string
	// Partitions are those that it may use, and Partition the one that it gets if it can.
	Partitions []string
	Partition  string
}

// TreatmentOf adds up what a job's parties give it. Of settings that cannot be added, the user's goes before the
// group's, the account's, the QOS's, the queue's and the server's.
func (p *Policy) TreatmentOf(who Credentials) (sum Treatment) {
	parties := who.Parties()
	for _, party := range [...]Party{parties[0], parties[1], parties[2], parties[4], parties[3], {}} {
		t, found := p.Treatments[party]
		if !found && party.Name != "" {
			t = p.Treatments[Party{party.Kind, Default}]
		}
		sum.Points += t.Points
		sum.WaitWeight += t.WaitWeight
		sum.ExpansionWeight += t.ExpansionWeight
		sum.NoBackfill, sum.NoReservation = sum.NoBackfill || t.NoBackfill, sum.NoReservation || t.NoReservation
		sum.Preempts, sum.Preemptible = sum.Preempts || t.Preempts, sum.Preemptible || t.Preemptible
		sum.Preemption, sum.Grace = cmp.Or(sum.Preemption, t.Preemption), cmp.Or(sum.Grace, t.Grace)
		sum.Partitions, sum.Partition = append(sum.Partitions, t.Partitions...), cmp.Or(sum.Partition, t.Partition)
		if party.Kind == Queue {
			sum.Hosts, sum.Features = t.Hosts, t.Features
		}
	}
	sum.Preemption = cmp.Or(sum.Preemption, ByRequeue)
	return sum
}

// PreemptionMode says what becomes of a job that must make room for another.
type PreemptionMode string

// The modes. A suspended job gives up its cores, and keeps its memory, GPUs and generic resources.
const (
	ByRequeue    PreemptionMode = "requeue"
	BySuspension PreemptionMode = "suspend"
	ByCancelling PreemptionMode = "cancel"
)

// Preemption is the order to a running attempt to make room. The zero value is none.
type Preemption struct {
	Mode PreemptionMode
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Reason is what the job's owner is told.
	Reason string
}

// Priority is a waiting job's points, by their source. System is what an operator has added.
type Priority struct{ Wait, Queue, Job, Size, FairShare, Expansion, Parties, System float64 }

// Total returns the sum, by which jobs are ordered.
func (p Priority) Total() float64 {
	return p.Wait + p.Queue + p.Job + p.Size + p.FairShare + p.Expansion + p.Parties + p.System
}

// Allocation says which of the nodes that fit a job it gets.
type Allocation string

// The ways to choose nodes: in the order of their creation, the fullest first, or the emptiest first.
const (
	FirstFit Allocation = "first"
	Pack     Allocation = "pack"
	Spread   Allocation = "spread"
)

// Standing is a waiting attempt's place in the native backend's line.
type Standing struct {
	Key      Key
	Priority Priority
	// Blocked says what keeps the attempt from competing for nodes, such as a limit, or is empty.
	Blocked string
	// Reserved is the start of the attempt's reservation, or zero.
	Reserved time.Time
}

// Outlook says why an attempt waits and when it may start. A backend fills in what it knows.
type Outlook struct {
	Reason string
	// Blocked is set if free nodes alone would not start the attempt.
	Blocked bool
	// Start is zero if there is no estimate. Hosts are where it would then run.
	Start     time.Time
	Certainty Certainty
	Hosts     []string
	// Offers groups all nodes by what they mean to the attempt now.
	Offers []Offer
	// Advice lists the changes that would start the job sooner, each as a sentence.
	Advice []string
}

// Certainty is the kind of an estimated start. Each assumes that jobs run for their whole walltime.
type Certainty string

// The kinds of estimate.
const (
	// Reserved is the start of a reservation, which no job of lower priority delays.
	Reserved Certainty = "reserved"
	// Estimated comes from playing the line forward, or from another scheduler.
	Estimated Certainty = "estimated"
	// Rough leaves out some of the jobs ahead, of which there are too many.
	Rough Certainty = "rough"
)

// Offer is a set of nodes that all suit an attempt, or all fail it for one reason.
type Offer struct {
	// Obstacle is empty for the nodes that could take a part of the attempt now.
	Obstacle string
	Hosts    []string
	// FreeCores is the sum of their cores that no job uses.
	FreeCores int
}

// Opening is what a job could have now if it ends within Duration, or with a Duration of zero, however long it runs.
type Opening struct {
	Duration time.Duration
	Hosts    []Vacancy
}

// Vacancy is one host's part of an [Opening]. Memory is in bytes.
type Vacancy struct {
	Host        string
	Cores, GPUs int
	Memory      int64
}
