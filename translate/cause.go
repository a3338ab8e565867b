package translate

import "fmt"

// Cause says why a finding was made. Findings with the same level, attribute and cause are cases of one problem.
// The values are stored with jobs.
type Cause string

// The causes.
const (
	// StrayWords belong to no option of their directive.
	StrayWords Cause = "stray-words"
	// CommentedOption is an option behind a # on a directive's line.
	CommentedOption Cause = "commented-option"
	// LateDirective is below the first command.
	LateDirective Cause = "late-directive"
	// ForeignDirective is for another batch system.
	ForeignDirective Cause = "foreign-directive"
	// OtherServer is a destination on a server that cannot be reached from this one.
	OtherServer Cause = "other-server"
	// NotHonoured is a word that decides when, how often or where a job runs, and that nothing acts on.
	NotHonoured Cause = "not-honoured"
	// UnmappedResource has no meaning on Slurm until the site gives it one.
	UnmappedResource Cause = "unmapped-resource"
	// UnknownGeneric is a generic resource that neither a node nor the server has.
	UnknownGeneric Cause = "unknown-generic"
	// ReservationUnusable is a reservation that is missing, or that does not admit the job.
	ReservationUnusable Cause = "reservation-unusable"
	// NamedJobs are waited for by a name, which only the server can look up.
	NamedJobs Cause = "named-jobs"
	// OnlyStored is a setting that is kept and shown, but has no effect.
	OnlyStored Cause = "only-stored"

	// A value is Malformed, OutOfRange, Misplaced in another's list, or has an UnknownName.
	Malformed   Cause = "malformed"
	OutOfRange  Cause = "out-of-range"
	Misplaced   Cause = "misplaced"
	UnknownName Cause = "unknown-name"
	// A word is Overridden by another, is Contradictory to one, is Reinterpreted as the nearest thing, or has NoEffect.
	Overridden    Cause = "overridden"
	Contradictory Cause = "contradictory"
	Reinterpreted Cause = "reinterpreted"
	NoEffect      Cause = "no-effect"
	// BadSlurmName is a name that Slurm would read as something else.
	BadSlurmName Cause = "bad-slurm-name"
	// These are the ways in which a layout differs on Slurm.
	Heterogeneous   Cause = "heterogeneous"
	GPUsByNode      Cause = "gpus-by-node"
	MoreRanks       Cause = "more-ranks"
	ExclusiveMemory Cause = "exclusive-memory"
	LeadMayMove     Cause = "lead-may-move"

	// AboveMaximum and BelowMinimum are a resource beyond a limit. The finding's word is the queue.
	AboveMaximum Cause = "above-maximum"
	BelowMinimum Cause = "below-minimum"
	// ArrayTooLarge is an array with more elements, or a higher slot limit, than the server allows.
	ArrayTooLarge Cause = "array-too-large"
	// NoSuchProperty is a name or property that no node has. It is the finding's word.
	NoSuchProperty Cause = "no-such-property"
	// NoFit is a request that today's nodes cannot hold.
	NoFit Cause = "no-fit"
	// TooMuchMemory is a request that today's nodes could hold but for its memory.
	TooMuchMemory Cause = "too-much-memory"
	// BeyondLimit is a job that is more by itself than a limit on running jobs allows.
	BeyondLimit Cause = "beyond-limit"
)

// Problem is an error that keeps what is wrong apart from the way out. Either of the two may be empty.
type Problem struct {
	Cause    Cause
	Why, Fix string
}

// Because returns a problem with this cause.
func (c Cause) Because(format string, args ...any) Problem {
	return Problem{Cause: c, Why: fmt.Sprintf(format, args...)}
}

// Advise returns the problem with a way out.
func (p Problem) Advise(format string, args ...any) Problem {
	p.Fix = fmt.Sprintf(format, args...)
	return p
}

func (p Problem) Error() string {
	if p.Why == "" || p.Fix == "" {
		return p.Why + p.Fix
	}
	return p.Why + "; " + p.Fix
}

// ResourcePrefix starts the attribute name of a resource.
const ResourcePrefix = "Resource_List."

// The attributes that findings name, other than resources.
const (
	AccountAttribute    = "Account_Name"
	PriorityAttribute   = "Priority"
	TasksAttribute      = "L_Request"
	ExtensionsAttribute = "x"
)

// Attribute returns the name of the job's attribute that holds r.
func (r Resource) Attribute() string {
	switch r.Name {
	case Tasks:
		return TasksAttribute
	case Extensions:
		return ExtensionsAttribute
	}
	return ResourcePrefix + r.Name
}

// finding returns a finding about the whole of r.
func (r Resource) finding(level Level, why error) Finding {
	f := Finding{Level: level, Position: r.Position, Subject: subject(r), Attribute: r.Attribute(), Word: r.Value}
	return f.Explain(why)
}
