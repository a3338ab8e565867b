package submit

import (
	"cmp"
	"errors"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const alterSpec = "a:A:c:e:h:j:k:K:l:L:m:M:n:N:o:p:qr:R:S:t:u:v:W:x:"

// Change is what a qalter command line asks for.
type Change struct {
	Action   api.Action
	Findings []translate.Finding
}

// PrepareChange reads qalter's command line. Of in, it uses Args, Environ and Dir. The error is an [*Error].
func PrepareChange(in Invocation) (*Change, error) {
	options, operands, err := getopt.Parse(alterSpec, in.Args)
	if err != nil {
		return nil, errorf(StatusUsage, "%v", err)
	}
	d, change := newDraft(in), &Change{}
	for _, given := range options {
		o := option{letter: given.Letter, value: given.Value}
		if err := d.alter(o, &change.Action); err != nil {
			return nil, o.refuse(err)
		}
	}
	for _, operand := range operands {
		change.Action.Jobs = append(change.Action.Jobs, operand.Text)
	}
	switch {
	case d.job.Interactive || d.job.Block:
		return nil, errorf(StatusUsage, "interactive and block can be asked for only when a job is submitted")
	case len(operands) == 0:
		return nil, errorf(StatusUsage, "no job is named; write qalter OPTIONS JOB...")
	case len(d.settings) == 0:
		return nil, errorf(StatusUsage, "no option says what to change")
	}
	if err := cmp.Or(d.checkResources(), d.checkLengths()); err != nil {
		return nil, err
	}
	d.noteOutput()
	change.Action.Settings, change.Findings = d.settings, d.findings
	return change, nil
}

// alter takes in the options that mean something else to qalter, and passes on the rest.
func (d *draft) alter(o option, action *api.Action) (err error) {
	var value string
	switch o.letter {
	case 'h':
		value, err = holdTypes(o.value)
		d.set(pbs.AttrHoldTypes, value, o.at)
	case 'n':
		value, err = boolean(o.value)
		d.set(pbs.AttrNodeExclusive, value, o.at)
	case 'q':
		d.ignore(o.at, "-q", "qalter always waits for the server's answer")
	case 't':
		var limited bool
		action.Range, value, limited = strings.Cut(o.value, "%")
		if limited {
			value, err = integer(1, pbs.MaxArrayIndex)(value)
			d.set(pbs.AttrSlotLimit, value, o.at)
		} else {
			_, err = nonEmpty(o.value)
		}
	case 'v':
		err = errors.New("a job's variables are fixed when it is submitted; submit it again")
	case 'x':
		err = errors.New("a job's hosts cannot be set directly; use -l nodes=HOST, or qrun -H")
	default:
		err = d.applyValue(o)
	}
	return err
}
