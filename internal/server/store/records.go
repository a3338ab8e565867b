package store

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// The types below are the format on disk. A field's number is never given another meaning, and an array's layout
// never changes, without a new Version.

type objectRecord struct {
	Kind     api.Kind    `cbor:"1,keyasint"`
	Name     string      `cbor:"2,keyasint"`
	Modified int64       `cbor:"3,keyasint"`
	Values   [][2]string `cbor:"4,keyasint"`
}

type payloadRecord struct {
	Script      string   `cbor:"1,keyasint,omitempty"`
	Command     []string `cbor:"2,keyasint,omitempty"`
	Environment []string `cbor:"3,keyasint,omitempty"`
	Ticket      string   `cbor:"-"`
}

type jobRecord struct {
	ID [2]int64 `cbor:"1,keyasint"`
	// Settings are pairs of attribute name and value.
	Settings  [][2]string        `cbor:"2,keyasint,omitempty"`
	Resources []resourceRecord   `cbor:"3,keyasint,omitempty"`
	SubmitKey string             `cbor:"8,keyasint,omitempty"`
	Queue     string             `cbor:"10,keyasint"`
	Order     int64              `cbor:"11,keyasint"`
	After     []dependencyRecord `cbor:"12,keyasint,omitempty"`
	On        int                `cbor:"13,keyasint,omitempty"`
	Deferred  bool               `cbor:"14,keyasint,omitempty"`
	Parked    bool               `cbor:"15,keyasint,omitempty"`
	// Times are created, modified, enqueued, eligible, completed and expires.
	Times      [6]int64          `cbor:"16,keyasint"`
	Tries      int64             `cbor:"17,keyasint,omitempty"`
	Starts     int               `cbor:"18,keyasint,omitempty"`
	Failures   int               `cbor:"19,keyasint,omitempty"`
	Attempt    *attemptRecord    `cbor:"20,keyasint,omitempty"`
	ExitStatus *int              `cbor:"21,keyasint,omitempty"`
	Dropped    bool              `cbor:"22,keyasint,omitempty"`
	Findings   []findingRecord   `cbor:"23,keyasint,omitempty"`
	Array      *arrayRecord      `cbor:"24,keyasint,omitempty"`
	Story      []HappeningRecord `cbor:"26,keyasint,omitempty"`
	Since      int64             `cbor:"27,keyasint,omitempty"`
	Cut        string            `cbor:"43,keyasint,omitempty"`
	Unwanted   bool              `cbor:"40,keyasint,omitempty"`
	// Parts name what the row leaves out. See [splitJob].
	Parts []digest `cbor:"41,keyasint,omitempty"`
	Met   string   `cbor:"42,keyasint,omitempty"`

	CommentOnHold bool   `cbor:"44,keyasint,omitempty"`
	Preempted     string `cbor:"45,keyasint,omitempty"`
	originRecord
}

// originRecord is what a job is given at submission, and keeps. Its numbers are among those of a jobRecord.
type originRecord struct {
	Suffix      string            `cbor:"4,keyasint,omitempty"`
	Owner       string            `cbor:"5,keyasint,omitempty"`
	Group       string            `cbor:"6,keyasint,omitempty"`
	SubmitHost  string            `cbor:"7,keyasint,omitempty"`
	Cookie      string            `cbor:"9,keyasint,omitempty"`
	Conventions conventionsRecord `cbor:"25,keyasint,omitzero"`
	UID         *uint32           `cbor:"28,keyasint,omitempty"`
}

func (r *originRecord) addTo(j *pbs.Job) {
	j.Suffix, j.Owner, j.UID, j.Group = r.Suffix, r.Owner, r.UID, r.Group
	j.SubmitHost, j.Cookie, j.Conventions = r.SubmitHost, r.Cookie, r.Conventions.conventions()
}

// partRecord holds some fields of a job, which rows share.
type partRecord struct {
	Origin    *originRecord      `cbor:"1,keyasint,omitempty"`
	Settings  [][2]string        `cbor:"2,keyasint,omitempty"`
	Resources []resourceRecord   `cbor:"3,keyasint,omitempty"`
	Findings  []findingRecord    `cbor:"4,keyasint,omitempty"`
	After     []dependencyRecord `cbor:"5,keyasint,omitempty"`
	Story     []HappeningRecord  `cbor:"6,keyasint,omitempty"`
	// A part that a derivedRecord names has only one of these.
	Pattern    *jobRecord `cbor:"7,keyasint,omitempty"`
	Dictionary []byte     `cbor:"8,keyasint,omitempty"`
}

// derivedRecord stands for a jobRecord or a payloadRecord that is much like another. See [pbs.Packed] and
// [dictionaries] for the two kinds of difference.
type derivedRecord struct {
	_          struct{} `cbor:",toarray"`
	From       digest
	Difference string
}

// isDerived tells a derivedRecord, which is an array, from the others, which are maps.
func isDerived(data []byte) bool {
	const arrayType = 4
	return len(data) > 0 && data[0]>>5 == arrayType
}

type conventionsRecord struct {
	PackNodes            bool                `cbor:"1,keyasint,omitempty"`
	BareNodes            translate.BareNodes `cbor:"2,keyasint,omitempty"`
	PPNAsThreads         bool                `cbor:"3,keyasint,omitempty"`
	MemoryPerNode        bool                `cbor:"4,keyasint,omitempty"`
	VirtualMemoryPerNode bool                `cbor:"5,keyasint,omitempty"`
	ExpandedHosts        bool                `cbor:"6,keyasint,omitempty"`
}

func newConventionsRecord(c pbs.Conventions) conventionsRecord {
	return conventionsRecord{
		c.PackNodes, c.BareNodes, c.PPNAsThreads, c.MemoryPerNode, c.VirtualMemoryPerNode, c.ExpandedHosts,
	}
}

func (r conventionsRecord) conventions() pbs.Conventions {
	return pbs.Conventions{ExpandedHosts: r.ExpandedHosts, Conventions: translate.Conventions{
		PackNodes: r.PackNodes, BareNodes: r.BareNodes, PPNAsThreads: r.PPNAsThreads,
		MemoryPerNode: r.MemoryPerNode, VirtualMemoryPerNode: r.VirtualMemoryPerNode,
	}}
}

// HappeningRecord is an entry of a job's story.
type HappeningRecord struct {
	Time int64  `cbor:"1,keyasint"`
	Text string `cbor:"2,keyasint"`
}

func storyRecords(j *pbs.Job) []HappeningRecord {
	return each(j.Story, func(h pbs.Happening) HappeningRecord { return HappeningRecord(h) })
}

func (r HappeningRecord) happening() pbs.Happening { return pbs.Happening(r) }

type positionRecord struct {
	File   string `cbor:"1,keyasint,omitempty"`
	Line   int    `cbor:"2,keyasint,omitempty"`
	Column int    `cbor:"3,keyasint,omitempty"`
}

type resourceRecord struct {
	Name     string         `cbor:"1,keyasint"`
	Value    string         `cbor:"2,keyasint"`
	Position positionRecord `cbor:"3,keyasint,omitzero"`
	Default  bool           `cbor:"4,keyasint,omitempty"`
}

type findingRecord struct {
	Level    translate.Level `cbor:"1,keyasint"`
	Position positionRecord  `cbor:"2,keyasint,omitzero"`
	Subject  string          `cbor:"3,keyasint"`
	Reason   string          `cbor:"4,keyasint"`

	Cause     translate.Cause `cbor:"5,keyasint,omitempty"`
	Attribute string          `cbor:"6,keyasint,omitempty"`
	Word      string          `cbor:"7,keyasint,omitempty"`
}

type dependencyRecord struct {
	Event     pbs.Event `cbor:"1,keyasint"`
	Job       [2]int64  `cbor:"2,keyasint"`
	Count     int       `cbor:"3,keyasint,omitempty"`
	Backend   string    `cbor:"4,keyasint,omitempty"`
	Submitted int64     `cbor:"5,keyasint,omitempty"`
}

func resourceRecords(j *pbs.Job) []resourceRecord {
	return each(j.Resources, func(r pbs.Resource) resourceRecord {
		return resourceRecord{r.Name, r.Value, positionRecord(r.Position), r.Default}
	})
}

func (r resourceRecord) resource() pbs.Resource {
	written := translate.Resource{Name: r.Name, Value: r.Value, Position: translate.Position(r.Position)}
	return pbs.Resource{Resource: written, Default: r.Default}
}

func findingRecords(j *pbs.Job) []findingRecord {
	return each(j.Findings, func(f translate.Finding) findingRecord {
		return findingRecord{f.Level, positionRecord(f.Position), f.Subject, f.Reason, f.Cause, f.Attribute, f.Word}
	})
}

func (r findingRecord) finding() translate.Finding {
	at := translate.Position(r.Position)
	return translate.Finding{
		Level: r.Level, Position: at, Subject: r.Subject, Reason: r.Reason,
		Cause: r.Cause, Attribute: r.Attribute, Word: r.Word,
	}
}

func afterRecords(j *pbs.Job) []dependencyRecord {
	return each(j.Depends.After, func(d pbs.Dependency) dependencyRecord {
		return dependencyRecord{d.Event, [2]int64{d.Job.Seq, d.Job.Index}, d.Count, d.Backend, d.Submitted}
	})
}

func (r dependencyRecord) dependency() pbs.Dependency {
	return pbs.Dependency{
		Event: r.Event, Job: pbs.ID{Seq: r.Job[0], Index: r.Job[1]}, Count: r.Count, Backend: r.Backend,
		Submitted: r.Submitted,
	}
}

type arrayRecord struct {
	// The spans are first, last and step.
	Pending   [][3]int64 `cbor:"1,keyasint,omitempty"`
	Discarded [][3]int64 `cbor:"2,keyasint,omitempty"`
	Counts    [5]int     `cbor:"3,keyasint"`
	Open      int        `cbor:"4,keyasint,omitempty"`
	Running   int        `cbor:"5,keyasint,omitempty"`
}

// attemptRecord has no field 4, in which version 1 repeats limits of the configuration.
type attemptRecord struct {
	Backend   string         `cbor:"1,keyasint"`
	Partition string         `cbor:"2,keyasint,omitempty"`
	Priority  int            `cbor:"3,keyasint,omitempty"`
	Now       bool           `cbor:"5,keyasint,omitempty"`
	Try       int64          `cbor:"6,keyasint"`
	Phase     backends.Phase `cbor:"7,keyasint"`
	Handle    string         `cbor:"8,keyasint,omitempty"`
	Slots     []slotRecord   `cbor:"9,keyasint,omitempty"`
	Session   int            `cbor:"10,keyasint,omitempty"`
	Started   time.Time      `cbor:"11,keyasint,omitzero"`
	Ended     time.Time      `cbor:"12,keyasint,omitzero"`
	// Usage is CPU time and walltime in nanoseconds, then memory and virtual memory in bytes.
	Usage       [4]int64         `cbor:"13,keyasint"`
	ExitStatus  int              `cbor:"14,keyasint,omitempty"`
	Reason      string           `cbor:"15,keyasint,omitempty"`
	Notes       string           `cbor:"16,keyasint,omitempty"`
	Intent      pbs.Intent       `cbor:"17,keyasint,omitempty"`
	Grace       time.Duration    `cbor:"18,keyasint,omitempty"`
	Interrupted bool             `cbor:"19,keyasint,omitempty"`
	HeldCores   int              `cbor:"20,keyasint,omitempty"`
	HeldSince   int64            `cbor:"21,keyasint,omitempty"`
	Cut         string           `cbor:"22,keyasint,omitempty"`
	Paused      time.Duration    `cbor:"23,keyasint,omitempty"`
	Remote      *remoteRecord    `cbor:"24,keyasint,omitempty"`
	Revision    int64            `cbor:"25,keyasint,omitempty"`
	Inherited   bool             `cbor:"26,keyasint,omitempty"`
	QOS         string           `cbor:"27,keyasint,omitempty"`
	Preemption  preemptionRecord `cbor:"28,keyasint,omitzero"`
	// HeldFraction is added to HeldCores.
	HeldFraction float64 `cbor:"29,keyasint,omitempty"`
}

type preemptionRecord struct {
	Mode   backends.PreemptionMode `cbor:"1,keyasint"`
	Grace  time.Duration           `cbor:"2,keyasint,omitempty"`
	Reason string                  `cbor:"3,keyasint"`
}

type remoteRecord struct {
	Submitted time.Time           `cbor:"1,keyasint,omitzero"`
	Wrapper   int                 `cbor:"2,keyasint,omitempty"`
	Revision  int64               `cbor:"3,keyasint,omitempty"`
	Released  bool                `cbor:"4,keyasint,omitempty"`
	Parked    bool                `cbor:"5,keyasint,omitempty"`
	Hold      backends.RemoteHold `cbor:"6,keyasint,omitempty"`
	Minutes   int                 `cbor:"7,keyasint,omitempty"`
	Walltime  time.Duration       `cbor:"8,keyasint,omitempty"`
	Measured  bool                `cbor:"9,keyasint,omitempty"`

	ReleaseInDoubt bool `cbor:"10,keyasint,omitempty"`
}

type slotRecord struct {
	Host   string `cbor:"1,keyasint"`
	Cores  []int  `cbor:"2,keyasint"`
	GPUs   []int  `cbor:"3,keyasint,omitempty"`
	Ranks  int    `cbor:"4,keyasint"`
	Memory int64  `cbor:"5,keyasint,omitempty"`
}

func each[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}

func tallyCounts(t pbs.Tally) [5]int {
	return [...]int{t.Total, t.Started, t.Succeeded, t.Failed, t.Dropped}
}

func countsTally(c [5]int) pbs.Tally {
	return pbs.Tally{Total: c[0], Started: c[1], Succeeded: c[2], Failed: c[3], Dropped: c[4]}
}

func newJobRecord(j *pbs.Job) *jobRecord {
	r := &jobRecord{
		ID: [2]int64{j.ID.Seq, j.ID.Index},
		originRecord: originRecord{
			j.Suffix, j.Owner, j.Group, j.SubmitHost, j.Cookie, newConventionsRecord(j.Conventions), j.UID,
		},
		SubmitKey: j.SubmitKey, Queue: j.Queue, Order: j.Order.Rank, On: j.Depends.On, Deferred: j.Deferred,
		Parked: j.Parked, Times: [...]int64{j.Created, j.Modified, j.Enqueued, j.Eligible, j.Completed, j.Expires},
		Tries: j.Tries, Starts: j.Starts, Failures: j.Failures, ExitStatus: j.ExitStatus, Dropped: j.Dropped,
		Story: storyRecords(j), Since: j.Order.Since,
		Unwanted: j.Unwanted, Cut: j.Cut, CommentOnHold: j.CommentOnHold, Preempted: j.Preempted,
		Resources: resourceRecords(j), After: afterRecords(j), Met: j.Depends.Met, Findings: findingRecords(j),
	}
	for _, attribute := range pbs.Attributes() {
		if attribute.Get == nil {
			continue
		}
		if value := attribute.Get(&j.Settings); value != "" {
			r.Settings = append(r.Settings, [2]string{attribute.Name, value})
		}
	}
	if a := j.Array; a != nil {
		span := func(s pbs.Span) [3]int64 { return [...]int64{s.First, s.Last, s.Step} }
		r.Array = &arrayRecord{each(a.Pending, span), each(a.Discarded, span), tallyCounts(a.Tally), a.Open, a.Running}
	}
	if j.Attempt != nil {
		r.Attempt = newAttemptRecord(j.Attempt)
	}
	return r
}

// decodeJob returns the job less the parts that r then names. The job does not refer to r.
func (r *jobRecord) decodeJob(key, data []byte) (*pbs.Job, error) {
	*r = jobRecord{Settings: r.Settings[:0]}
	if err := decode(key, data, r); err != nil {
		return nil, err
	}
	return r.job()
}

func (r *jobRecord) job() (*pbs.Job, error) {
	j := &pbs.Job{
		ID: pbs.ID{Seq: r.ID[0], Index: r.ID[1]}, SubmitKey: r.SubmitKey, Queue: r.Queue, Deferred: r.Deferred,
		Parked: r.Parked, Created: r.Times[0], Modified: r.Times[1], Enqueued: r.Times[2], Eligible: r.Times[3],
		Completed: r.Times[4], Expires: r.Times[5], Tries: r.Tries, Starts: r.Starts, Failures: r.Failures,
		ExitStatus: r.ExitStatus, Dropped: r.Dropped, Order: pbs.Place{Since: r.Since, Rank: r.Order},
		Unwanted: r.Unwanted, Cut: r.Cut, CommentOnHold: r.CommentOnHold, Preempted: r.Preempted,
		Depends:  pbs.Depends{On: r.On, After: each(r.After, dependencyRecord.dependency), Met: r.Met},
		Findings: each(r.Findings, findingRecord.finding), Story: each(r.Story, HappeningRecord.happening),
	}
	r.addTo(j)
	j.Resources = each(r.Resources, resourceRecord.resource)
	if err := loadSettings(j, r.Settings); err != nil {
		return nil, err
	}
	if a := r.Array; a != nil {
		span := func(s [3]int64) pbs.Span { return pbs.Span{First: s[0], Last: s[1], Step: s[2]} }
		j.Array = &pbs.Array{
			Pending: each(a.Pending, span), Discarded: each(a.Discarded, span), Tally: countsTally(a.Counts),
			Open: a.Open, Running: a.Running,
		}
	}
	if r.Attempt != nil {
		j.Attempt = r.Attempt.attempt(j.ID)
	}
	return j, nil
}

// storable keeps a time that a backend reports within the years that RFC 3339 can write, and so that can be read again.
func storable(at time.Time) time.Time {
	if year := at.Year(); year < 1 || year > 9999 {
		return time.Unix(0, 0)
	}
	return at
}

func newAttemptRecord(a *pbs.Attempt) *attemptRecord {
	u := a.Usage
	return &attemptRecord{
		Backend: a.Backend, Partition: a.Terms.Partition, Priority: a.Terms.Priority, Now: a.Terms.Now,
		QOS: a.Terms.QOS, Preemption: preemptionRecord(a.Preemption), Try: a.Key.Try, Phase: a.Phase, Handle: a.Handle,
		Session: a.Session, Started: storable(a.Started), Ended: storable(a.Ended),
		Slots: each(a.Slots, func(s backends.Slot) slotRecord { return slotRecord(s) }),
		Usage: [...]int64{int64(u.CPUTime), int64(u.Walltime), u.Memory, u.VirtualMemory}, ExitStatus: a.ExitStatus,
		Reason: a.Reason, Notes: a.Notes, Intent: a.Intent, Grace: a.Grace, Interrupted: a.Interrupted,
		HeldCores: int(a.Held.Cores), HeldFraction: a.Held.Cores - float64(int(a.Held.Cores)),
		HeldSince: a.Held.Since, Cut: a.Cut, Paused: a.Paused,
		Remote: (*remoteRecord)(a.Remote), Revision: a.Revision, Inherited: a.Inherited,
	}
}

func (r *attemptRecord) attempt(id pbs.ID) *pbs.Attempt {
	u := r.Usage
	return &pbs.Attempt{
		Backend: r.Backend, Intent: r.Intent, Grace: r.Grace,
		Held:     pbs.Holding{Cores: float64(r.HeldCores) + r.HeldFraction, Since: r.HeldSince},
		Revision: r.Revision, Inherited: r.Inherited,
		Terms: pbs.Terms{Partition: r.Partition, Priority: r.Priority, Now: r.Now, QOS: r.QOS},
		Status: backends.Status{
			Preemption:  backends.Preemption(r.Preemption),
			Key:         backends.Key{Job: id.Seq, Index: id.Index, Try: r.Try},
			Phase:       r.Phase,
			Handle:      r.Handle,
			Session:     r.Session,
			Slots:       each(r.Slots, func(s slotRecord) backends.Slot { return backends.Slot(s) }),
			Started:     r.Started,
			Ended:       r.Ended,
			ExitStatus:  r.ExitStatus,
			Reason:      r.Reason,
			Notes:       r.Notes,
			Interrupted: r.Interrupted,
			Cut:         r.Cut,
			Paused:      r.Paused,
			Remote:      (*backends.Remote)(r.Remote),
			Usage: backends.Usage{
				CPUTime: time.Duration(u[0]), Walltime: time.Duration(u[1]), Memory: u[2], VirtualMemory: u[3],
			},
		},
	}
}
