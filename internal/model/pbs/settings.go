package pbs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// Settings are the attributes of a job that its user chooses. Each is a row of the attribute table.
type Settings struct {
	Name, Account, Project string
	OutputPath, ErrorPath  string
	Join, Keep, Umask      string
	MailPoints, MailUsers  string
	ProxyUser              string
	Shells, Arguments      string
	WorkDir, SubmitArgs    string
	Comment, Dialect       string
	// ArrayRequest is the value of -t, and ProIndexes that of -J.
	ArrayRequest, ProIndexes string
	// Tasks is the -L options, and Extensions the value of -W x=.
	Tasks, Extensions string
	// Extras is nil if none is set, and is replaced rather than written to. Read it through [Settings.Extra].
	Extras    *Extras
	Resources Resources
	Holds     Holds
	StartTime int64
	Priority  int64
	// KillDelay is in seconds. It and the two limits are zero if not set.
	KillDelay, SlotLimit, IdleSlotLimit          int64
	NoRerun                                      bool
	Interactive, FaultTolerant, Exclusive, Block bool
	// Conventions are the server's as they stood at submission. They alone are no row, and no choice of the user's.
	Conventions Conventions
}

// Extras are the settings that few jobs have. They are apart so that the other jobs need no memory for them.
type Extras struct {
	GroupList, UserList            string
	StageIn, StageOut, Remove      string
	Checkpoint, Type               string
	InteractiveCommand, ForwardX11 string
	// TerminalPort is where Torque's own qsub waits for an interactive job, on the submit host.
	TerminalPort string
	// SystemPriority is from an operator: a precedence, or with a sign some points.
	SystemPriority string

	Launch                    Launch
	Slots                     Slots
	WaitForNodes              string
	RequeueOnExit, HoldOnExit string
	Fault                     Fault
	StoppedBy                 string
	// DialectWords are a front end's own, and mean nothing to the server.
	DialectWords string
}

// ChangeExtras replaces the extras with a changed copy.
func (s *Settings) ChangeExtras(change func(*Extras)) {
	s.Extras = new(s.Extra())
	change(s.Extras)
	if *s.Extras == (Extras{}) {
		s.Extras = nil
	}
}

// Extra returns a copy of the extras.
func (s *Settings) Extra() Extras {
	if s.Extras == nil {
		return Extras{}
	}
	return *s.Extras
}

// Conventions are a site's readings of the words of a request, and its way to write exec_host.
type Conventions struct {
	translate.Conventions
	// ExpandedHosts writes "n1/0+n1/1" for "n1/0-1", as Torque did before version 5.
	ExpandedHosts bool
}

// Resource is an entry of a job's resource list, in its stored spelling.
type Resource struct {
	translate.Resource
	// Default is set if the value came from the queue or the server.
	Default bool
}

// Resources is a list in which no name comes twice. Its methods leave it unchanged.
type Resources []Resource

// Get returns the named resource's value, or nothing.
func (list Resources) Get(name string) string {
	for i := range list {
		if list[i].Name == name {
			return list[i].Value
		}
	}
	return ""
}

// Without returns the list less the named resource.
func (list Resources) Without(name string) Resources {
	return slices.DeleteFunc(slices.Clone(list), func(r Resource) bool { return r.Name == name })
}

// With returns the list with r in place of any resource of its name.
func (list Resources) With(r Resource) Resources {
	if i := slices.IndexFunc(list, func(old Resource) bool { return old.Name == r.Name }); i >= 0 {
		return slices.Concat(list[:i], Resources{r}, list[i+1:])
	}
	return slices.Concat(list, Resources{r})
}

// Chosen returns the resources that are not defaults.
func (list Resources) Chosen() Resources {
	return slices.DeleteFunc(slices.Clone(list), func(r Resource) bool { return r.Default })
}

// SetResource stores a resource in its canonical spelling.
func (s *Settings) SetResource(r translate.Resource) (err error) {
	r.Value, err = translate.Canonical(r)
	if err == nil {
		s.Resources = s.Resources.With(Resource{Resource: r})
	}
	return err
}

// Transfer is one entry of stagein or stageout: "local@host:remote".
type Transfer struct{ Local, Host, Remote string }

// ParseTransfers reads a list of transfers, joined by commas.
func ParseTransfers(text string) ([]Transfer, bool) {
	var list []Transfer
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var t Transfer
		var far string
		t.Local, far, _ = strings.Cut(strings.TrimSpace(entry), "@")
		t.Host, t.Remote, _ = strings.Cut(far, ":")
		if t.Local == "" || t.Host == "" || t.Remote == "" {
			return nil, false
		}
		list = append(list, t)
	}
	return list, true
}

// NamedVariable lists, with blanks between them, those of Slurm's variables that -v has named. The others came with -V,
// and do not reach a job on Slurm.
const NamedVariable = "PBSGATE_NAMED"

// AskedQOS returns the QOS that the job asks for, or nothing.
func (s *Settings) AskedQOS() string {
	if values := translate.ExtensionValues(s.Extensions, "qos"); len(values) > 0 {
		return values[len(values)-1]
	}
	return s.Resources.Get("qos")
}

const (
	maxPrecedence = 1000
	maxBoost      = 1_000_000_000
)

// SystemPriorityParts returns one or the other, or two zeros.
func (s *Settings) SystemPriorityParts() (precedence, boost int) {
	return splitSystemPriority(s.Extra().SystemPriority)
}

func splitSystemPriority(value string) (precedence, boost int) {
	if value == "" {
		return 0, 0
	}
	n, _ := strconv.Atoi(value) // Checked by checkSystemPriority.
	if strings.ContainsAny(value, "+-") {
		return 0, n
	}
	return n, 0
}

func checkSystemPriority(value string) error {
	_, err := strconv.Atoi(value)
	precedence, boost := splitSystemPriority(value)
	if (err != nil && value != "") || precedence > maxPrecedence || max(boost, -boost) > maxBoost {
		return fmt.Errorf("give 0 to %d to go ahead of other jobs, or +POINTS or -POINTS up to %d", maxPrecedence, maxBoost)
	}
	return nil
}
