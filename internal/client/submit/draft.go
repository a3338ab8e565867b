package submit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	maxFindings = 50
	// maxSettings is far above the number of attributes and resources that there are.
	maxSettings = 500
	// maxShownArgs bounds submit_args, which is only shown.
	maxShownArgs = 8 << 10
	// maxShownValue bounds a value that a message repeats.
	maxShownValue = 80
)

// option is one option, from the command line if its place is the zero value.
type option struct {
	letter byte
	value  string
	at     translate.Position
}

func (o option) inScript() bool { return o.at.Line > 0 }

func (o option) String() string {
	return strings.TrimSpace("-" + string(o.letter) + " " + text.Shorten(o.value, maxShownValue))
}

// refuse starts with Torque's words.
func (o option) refuse(cause error) *Error {
	e := errorAt(StatusUsage, o.at, "illegal -%c value %q: %v", o.letter, text.Shorten(o.value, maxShownValue), cause)
	e.Attribute = "-" + string(o.letter)
	return e
}

// draft is a job, or a change to one, while its options are applied in order.
type draft struct {
	Invocation
	job      Job
	settings []api.Setting
	findings []translate.Finding

	prefix, filter string
	skipFolders    bool
	// The folders of -d, -w and -D have absolute paths as their values.
	startDir, workDir, rootDir option
	tasks                      []translate.Resource
	exportAll                  bool
	variables                  []variable
	runCommand                 option
	// inherited has variables that win over those of -V, and lose to those that are named.
	inherited []variable
	// moabScript is set if the script's #MSUB lines are read. unread has other systems' lines, which are not.
	moabScript bool
	unread     []unreadLine
}

func newDraft(in Invocation) *draft {
	d := &draft{Invocation: in, prefix: pbsscript.DefaultPrefix, skipFolders: in.Offline}
	if prefix, set := d.LookupEnv("PBS_DPREFIX"); set {
		d.prefix = prefix
	}
	return d
}

func (d *draft) getenv(name string) string {
	value, _ := d.LookupEnv(name)
	return value
}

// submitDir returns the job's PBS_O_WORKDIR.
func (d *draft) submitDir() string { return cmp.Or(d.workDir.value, d.startDir.value, d.Dir) }

func (d *draft) index(name string) int {
	return slices.IndexFunc(d.settings, func(s api.Setting) bool { return s.Name == name })
}

func (d *draft) has(name string) bool { return d.index(name) >= 0 }

// get returns the zero value for a name that is not set.
func (d *draft) get(name string) api.Setting {
	if i := d.index(name); i >= 0 {
		return d.settings[i]
	}
	return api.Setting{}
}

// set stops adding one past the limit, which checkLengths then reports.
func (d *draft) set(name, value string, at translate.Position) {
	setting := api.Setting{Name: name, Value: api.Text(value), Position: at}
	if i := d.index(name); i >= 0 {
		d.settings[i] = setting
	} else if len(d.settings) <= maxSettings {
		d.settings = append(d.settings, setting)
	}
}

// setOrClear takes an empty value to cancel an earlier one.
func (d *draft) setOrClear(name, value string, at translate.Position) {
	if value != "" {
		d.set(name, value, at)
	} else if i := d.index(name); i >= 0 {
		d.settings = slices.Delete(d.settings, i, i+1)
	}
}

// extend adds to a list, which keeps the place of its first entry.
func (d *draft) extend(name, separator, value string, at translate.Position) {
	if earlier := d.get(name); len(earlier.Value) > pbs.MaxValueBytes {
		return // checkLengths refuses it.
	} else if earlier.Value != "" {
		value, at = string(earlier.Value)+separator+value, earlier.Position
	}
	d.set(name, value, at)
}

func (d *draft) ignore(at translate.Position, subject, reason string) {
	d.ignoreOption(at, "", subject, reason)
}

// ignoreOption is ignore for a finding that tools tell by its attribute.
func (d *draft) ignoreOption(at translate.Position, attribute, subject, reason string) {
	d.addFinding(translate.Finding{
		Level: translate.Ignored, Position: at, Subject: subject, Reason: reason, Attribute: attribute,
	})
}

func (d *draft) addFinding(f translate.Finding) {
	if len(d.findings) < maxFindings {
		d.findings = append(d.findings, f)
	}
}

func (d *draft) checkLengths() error {
	if len(d.settings) > maxSettings {
		return errorf(StatusUsage, "more than %d attributes and resources are named", maxSettings)
	}
	for _, s := range d.settings {
		if len(s.Value) > pbs.MaxValueBytes {
			return errorAt(StatusUsage, s.Position, "the value of %s is longer than %d bytes", s.Name, pbs.MaxValueBytes)
		}
	}
	return nil
}
