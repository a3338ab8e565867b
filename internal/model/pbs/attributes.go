package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// When says in which states a user may set an attribute.
type When int

// The values of When. Each allows what the ones before it do.
const (
	Never When = iota
	AtSubmission
	BeforeStart
	WhileRunning
)

// Attribute is one row of the job attribute table, which submission, qalter, qstat and the store all read.
type Attribute struct {
	Name     string
	Settable When
	// Time marks seconds since the epoch.
	Time bool
	// Default is shown while the attribute is not set.
	Default string
	// Get and Set are nil for an attribute that is not a setting. Get returns nothing for one that is not set.
	Get func(*Settings) string
	Set func(*Settings, string) error
	// Load is Set for a value that Get gave, perhaps in another release. It takes any that the field can hold.
	Load func(*Settings, string) error
}

// Attributes returns the table, in the order in which Torque prints it.
var Attributes = sync.OnceValue(func() []Attribute {
	type S = Settings
	return slices.Concat([]Attribute{
		text(AttrJobName, WhileRunning, func(s *S) *string { return &s.Name }, checkName),
		{Name: AttrJobOwner},
		{Name: AttrResourcesUsed},
		{Name: AttrJobState},
		{Name: AttrQueue},
		{Name: AttrServer},
		text(AttrAccountName, BeforeStart, func(s *S) *string { return &s.Account }, noControls),
		extra(AttrCheckpoint, WhileRunning, func(e *Extras) *string { return &e.Checkpoint }, noControls).or("u"),
		{Name: AttrCTime, Time: true},
		{Name: AttrDepend, Settable: BeforeStart},
		text(AttrErrorPath, BeforeStart, func(s *S) *string { return &s.ErrorPath }, checkPath),
		{Name: AttrExecHost},
		{Name: AttrExecGPUs},
		timestamp(number(AttrExecutionTime, BeforeStart, func(s *S) *int64 { return &s.StartTime }, 0, 1<<40)),
		extra(AttrGroupList, BeforeStart, func(e *Extras) *string { return &e.GroupList }, noControls),
		{
			Name: AttrHoldTypes, Settable: WhileRunning, Default: "n",
			Get: func(s *Settings) string { return string(s.Holds) }, Set: setHolds, Load: setHolds,
		},
		flag(AttrInteractive, AtSubmission, func(s *S) *bool { return &s.Interactive }, true),
		text(AttrJoinPath, BeforeStart, func(s *S) *string { return &s.Join }, oneOf("oe", "eo", "n")).or("n"),
		text(AttrKeepFiles, BeforeStart, func(s *S) *string { return &s.Keep }, lettersFrom("oedn")).or("n"),
		text(AttrMailPoints, WhileRunning, func(s *S) *string { return &s.MailPoints }, lettersFrom("abefnpj")).or("a"),
		text(AttrMailUsers, WhileRunning, func(s *S) *string { return &s.MailUsers }, checkAddresses),
		{Name: AttrMTime, Time: true},
		text(AttrOutputPath, BeforeStart, func(s *S) *string { return &s.OutputPath }, checkPath),
		number(AttrPriority, WhileRunning, func(s *S) *int64 { return &s.Priority }, -1024, 1023).or("0"),
		{Name: AttrQTime, Time: true},
		flag(AttrRerunable, WhileRunning, func(s *S) *bool { return &s.NoRerun }, false).or("True"),
		{Name: AttrResourceList},
		{Name: AttrSessionID},
		text(AttrShellPathList, BeforeStart, func(s *S) *string { return &s.Shells }, noControls),
		extra(AttrStageIn, BeforeStart, func(e *Extras) *string { return &e.StageIn }, checkTransfers),
		extra(AttrStageOut, BeforeStart, func(e *Extras) *string { return &e.StageOut }, checkTransfers),
		extra(AttrUserList, BeforeStart, func(e *Extras) *string { return &e.UserList }, noControls),
		{Name: AttrVariableList},
		{Name: AttrEUser},
		{Name: AttrEGroup},
		{Name: AttrQueueType},
		{Name: AttrSchedHint},
		text(AttrComment, WhileRunning, func(s *S) *string { return &s.Comment }, noControls),
		{Name: AttrETime, Time: true},
		{Name: AttrExitStatus},
		extra(AttrForwardX11, AtSubmission, func(e *Extras) *string { return &e.ForwardX11 }, noControls),
		text(AttrSubmitArgs, AtSubmission, func(s *S) *string { return &s.SubmitArgs }, anything),
		{Name: AttrArrayID},
		text(AttrArrayRequest, AtSubmission, func(s *S) *string { return &s.ArrayRequest }, anything),
		text(AttrUmask, BeforeStart, func(s *S) *string { return &s.Umask }, checkUmask),
		{Name: AttrStartTime, Time: true},
		{Name: AttrRemaining},
		{Name: AttrStartCount},
		flag(AttrFaultTolerant, BeforeStart, func(s *S) *bool { return &s.FaultTolerant }, true).or("False"),
		{Name: AttrCompTime, Time: true},
		extra(AttrJobType, AtSubmission, func(e *Extras) *string { return &e.Type }, noControls),
		extra(AttrInteractiveCommand, AtSubmission, func(e *Extras) *string { return &e.InteractiveCommand }, anything),
		{Name: AttrTotalRuntime},
		text(AttrProxyUser, AtSubmission, func(s *S) *string { return &s.ProxyUser }, noControls),
		flag(AttrNodeExclusive, BeforeStart, func(s *S) *bool { return &s.Exclusive }, true),
		{Name: AttrSubmitHost},
		text(AttrWorkDir, AtSubmission, func(s *S) *string { return &s.WorkDir }, checkPath),
		text(AttrJobArguments, BeforeStart, func(s *S) *string { return &s.Arguments }, anything),
		{Name: AttrReqInformation},
		number(AttrUserKillDelay, WhileRunning, func(s *S) *int64 { return &s.KillDelay }, 0, math.MaxInt32),
		number(AttrIdleSlotLimit, AtSubmission, func(s *S) *int64 { return &s.IdleSlotLimit }, 1, MaxArrayElements),
		text(AttrTasks, BeforeStart, func(s *S) *string { return &s.Tasks }, noControls),
		text(AttrExtensions, BeforeStart, func(s *S) *string { return &s.Extensions }, noControls),

		// PBS Pro's.
		text(AttrProIndexes, AtSubmission, func(s *S) *string { return &s.ProIndexes }, anything),
		flag(AttrBlock, AtSubmission, func(s *S) *bool { return &s.Block }, true),
		extra(AttrRemoveFiles, BeforeStart, func(e *Extras) *string { return &e.Remove }, lettersFrom("oe")),
		text(AttrProject, BeforeStart, func(s *S) *string { return &s.Project }, noControls),

		// Our own.
		number(AttrSlotLimit, WhileRunning, func(s *S) *int64 { return &s.SlotLimit }, 1, MaxSlotLimit),
		text(AttrDialect, AtSubmission, func(s *S) *string { return &s.Dialect }, oneOf(Dialects()...)),
		extra(AttrDialectWords, WhileRunning, func(e *Extras) *string { return &e.DialectWords }, anything),
		extra(AttrSystemPriority, BeforeStart, func(e *Extras) *string { return &e.SystemPriority }, checkSystemPriority),
		extra(AttrTerminalPort, AtSubmission, func(e *Extras) *string { return &e.TerminalPort }, checkPort),
		{Name: AttrQOS},
		{Name: AttrBackend},
		{Name: AttrSlurmJobID},
		{Name: AttrFindings},
	}, launchRows(), slotRows(), endingRows())
})

var attributesByName = sync.OnceValue(func() map[string]*Attribute {
	byName := map[string]*Attribute{}
	for i, a := range Attributes() {
		byName[a.Name] = &Attributes()[i]
	}
	return byName
})

// FindAttribute returns the row of the named attribute, or nil.
func FindAttribute(name string) *Attribute { return attributesByName()[name] }

func (a Attribute) or(shown string) Attribute {
	a.Default = shown
	return a
}

func timestamp(a Attribute) Attribute {
	a.Time = true
	return a
}

func text(name string, when When, field func(*Settings) *string, check func(string) error) Attribute {
	return checked(name, when, check, func(s *Settings) string { return *field(s) },
		func(s *Settings, value string) { *field(s) = value })
}

// extra is text for a field of [Extras].
func extra(name string, when When, field func(*Extras) *string, check func(string) error) Attribute {
	get := func(s *Settings) string {
		if s.Extras == nil {
			return ""
		}
		return *field(s.Extras)
	}
	return checked(name, when, check, get, func(s *Settings, value string) {
		s.ChangeExtras(func(e *Extras) { *field(e) = value })
	})
}

func checked(
	name string, when When, check func(string) error, get func(*Settings) string, put func(*Settings, string),
) Attribute {
	setter := func(check func(string) error) func(*Settings, string) error {
		return func(s *Settings, value string) error {
			err := check(value)
			if err == nil {
				put(s, value)
			}
			return err
		}
	}
	return Attribute{Name: name, Settable: when, Get: get, Set: setter(check), Load: setter(anything)}
}

func number(name string, when When, field func(*Settings) *int64, least, most int64) Attribute {
	return Attribute{
		Name: name, Settable: when,
		Get: func(s *Settings) string { return NonZero(*field(s)) },
		Set: func(s *Settings, value string) error {
			n, err := strconv.ParseInt(value, 10, 64)
			if err != nil || n < least || n > most {
				return fmt.Errorf("give a whole number from %d to %d", least, most)
			}
			*field(s) = n
			return nil
		},
		Load: func(s *Settings, value string) (err error) {
			*field(s), err = strconv.ParseInt(value, 10, 64)
			return err
		},
	}
}

// flag makes a row whose field is set when the attribute has the value meaning.
func flag(name string, when When, field func(*Settings) *bool, meaning bool) Attribute {
	set := func(s *Settings, value string) error {
		on, err := ParseBool(value)
		*field(s) = err == nil && on == meaning
		return err
	}
	return Attribute{
		Name: name, Settable: when,
		Get: func(s *Settings) string {
			if *field(s) {
				return FormatBool(meaning)
			}
			return ""
		},
		Set: set, Load: set,
	}
}

// NonZero returns n in decimal, or nothing for zero.
func NonZero[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

// ParseBool reads the spellings of a truth value that Torque takes.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1", "on":
		return true, nil
	case "false", "f", "no", "n", "0", "off":
		return false, nil
	}
	return false, errors.New("give True or False")
}

// FormatBool returns Torque's spelling of a truth value.
func FormatBool(value bool) string {
	if value {
		return "True"
	}
	return "False"
}

func setHolds(s *Settings, value string) error {
	holds, ok := ParseHolds(value)
	if !ok {
		return errors.New("give letters from uos, or n")
	}
	s.Holds = holds
	return nil
}

func anything(string) error { return nil }

func checkPath(value string) error {
	if len(value) > MaxPathBytes {
		return fmt.Errorf("a path has at most %d bytes", MaxPathBytes)
	}
	return nil
}

func noControls(value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return errors.New("it must not hold control characters")
	}
	return nil
}

func checkName(value string) error {
	if value == "" || len(value) > MaxNameBytes || strings.ContainsAny(value, " \t") {
		return fmt.Errorf("a name has 1 to %d bytes and no blanks", MaxNameBytes)
	}
	return noControls(value)
}

// checkAddresses keeps an address from being read as one of sendmail's options, or as a file or program to deliver to.
func checkAddresses(value string) error {
	for address := range strings.SplitSeq(value, ",") {
		if strings.IndexAny(strings.TrimSpace(address), "-|/") == 0 {
			return fmt.Errorf("%q is not a mail address", address)
		}
	}
	return noControls(value)
}

func checkTransfers(value string) error {
	if _, ok := ParseTransfers(value); !ok {
		return errors.New("write LOCAL@HOST:REMOTE, with commas between files")
	}
	return noControls(value)
}

func checkPort(value string) error {
	if port, err := strconv.ParseUint(value, 10, 16); err != nil || port == 0 {
		return errors.New("give the number of a port")
	}
	return nil
}

func checkUmask(value string) error {
	if _, err := strconv.ParseUint(cmp.Or(value, "0"), 8, 9); err != nil {
		return errors.New("give an octal number such as 022")
	}
	return nil
}

func oneOf(allowed ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("give one of %s", strings.Join(allowed, ", "))
		}
		return nil
	}
}

func lettersFrom(letters string) func(string) error {
	return func(value string) error {
		if strings.Trim(value, letters) != "" {
			return fmt.Errorf("give letters from %s", letters)
		}
		return nil
	}
}
