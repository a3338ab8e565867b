package backends

import "time"

// Policy is how the native backend orders and places jobs.
type Policy struct {
	// The weights are points of priority for a minute of waiting, a unit of the queue's priority, a unit of the
	// job's own, and a core.
	WaitWeight, QueueWeight, JobWeight, SizeWeight float64
	// FairShare, unless nil, returns the points that past use gives or takes at a time. It must not block.
	FairShare func(time.Time) func(Credentials) float64
	// Depth is the number of waiting jobs that get a reservation. With zero there is no backfill: jobs start
	// strictly in order.
	Depth      int
	Allocation Allocation
	// Floating counts the generic resources that belong to no node, such as licences.
	Floating     map[string]int64
	Reservations []Reservation
}

// Allocation says which of the nodes that fit a job it gets.
type Allocation string

// The ways to choose nodes: in the order of their creation, the fullest first, or the emptiest first.
const (
	FirstFit Allocation = "first"
	Pack     Allocation = "pack"
	Spread   Allocation = "spread"
)

// Credentials say whose a job is, for fair share and reservations.
type Credentials struct{ User, Group, Account, Queue string }

// Credentials returns the job's.
func (s *Spec) Credentials() Credentials { return Credentials{s.User, s.Group, s.Account, s.Queue} }

// Reservation keeps whole nodes, for a time, from every job that is on none of its lists.
type Reservation struct {
	Name string
	// End is zero for a reservation that lasts until it is deleted.
	Start, End time.Time
	// Hosts is empty for all nodes.
	Hosts                           []string
	Users, Groups, Accounts, Queues []string
}

// Priority is a waiting job's points, by their source.
type Priority struct{ Wait, Queue, Job, Size, FairShare float64 }

// Total returns the sum, by which jobs are ordered.
func (p Priority) Total() float64 { return p.Wait + p.Queue + p.Job + p.Size + p.FairShare }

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
