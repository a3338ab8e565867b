package submit

import (
	"errors"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// FrontEnd reads the requests of a batch system other than PBS. Its errors are of the type [*Error].
type FrontEnd struct {
	// Name is the dialect's, and Title the system's, as in "gridengine" and "Grid Engine".
	Name, Title string
	// Recognise returns the first line of a script that is plainly this system's.
	Recognise func(script []byte) (line int, found bool)
	// Read makes the jobs of a script alone. The invocation's arguments are another dialect's.
	Read func(in Invocation, script Script) ([]*Job, error)
	// Prepare reads the system's own command line, and what that names. It is nil if only headers are read.
	Prepare func(in Invocation) ([]*Job, error)
	// Options are those of the system's qsub that Torque's lacks.
	Options []string
}

// Claim marks a refusal as this front end's.
func (f FrontEnd) Claim(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Dialect = f.Name
	}
	return err
}

// OwnOption is how a command of Torque's refuses an option of this system's.
func (f FrontEnd) OwnOption(word string) *Error {
	const form = "%s is an option of %s; set %s=%s, or the server's attribute dialect, to use it"
	refusal := errorf(StatusUsage, form, word, f.Title, pbs.DialectVariable, f.Name)
	refusal.Attribute = word
	return refusal
}

// Server answers what a front end cannot tell from the request alone.
type Server interface {
	// Attributes returns the server's, as qmgr lists them.
	Attributes() (api.Attributes, error)
	Jobs(api.JobQuery) (*api.JobList, error)
	// Objects lists the queues, or the nodes with their status.
	Objects(api.Kind) (*api.Objects, error)
}

// Historian is a [Server] that also knows the jobs which have ended.
type Historian interface {
	// History returns every page, unless the query has a limit.
	History(api.HistoryQuery) (*api.History, error)
}

// Script is a script with Unix line ends and no byte order mark.
type Script struct {
	// Name is the path as it was given, or "STDIN".
	Name string
	Text []byte
}

// LoadScript reads the named script, or standard input for no name or "-". The error is an [*Error].
func (in Invocation) LoadScript(name string) (script Script, err error) {
	src := &source{name: name}
	if name == "" || name == "-" {
		src.name = stdinName
		err = src.read(in.Stdin)
	} else {
		err = src.load(in.Dir)
	}
	return Script{src.name, src.text}, err
}

// LookupEnv returns one of the submitter's variables.
func (in Invocation) LookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(in.Environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Path returns the absolute form of a path that the submitter gave.
func (in Invocation) Path(path string) string { return under(in.Dir, path) }
