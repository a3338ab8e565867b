package translate

// Cause says why a finding was made, where code has to know. Most findings are only for people, and have none.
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
	// OnlyStored is a setting that is kept and shown, but has no effect.
	OnlyStored Cause = "only-stored"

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
)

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
func (r Resource) finding(level Level, reason string) Finding {
	return Finding{
		Level: level, Position: r.Position, Subject: subject(r), Reason: reason,
		Attribute: r.Attribute(), Word: r.Value,
	}
}
