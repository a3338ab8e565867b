package submit

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// maxSeconds bounds -b, -K and the waits of torque.cfg.
const maxSeconds = 1<<31 - 1

// attributeOption is an option that sets an attribute by itself.
type attributeOption struct {
	letter byte
	name   string
	// check refuses a bad value, and gives the stored spelling of a good one.
	check func(string) (string, error)
}

func (d *draft) attributeOptions() []attributeOption {
	return []attributeOption{
		{'a', pbs.AttrExecutionTime, d.startTime},
		{'A', pbs.AttrAccountName, func(text string) (string, error) { return text, nil }},
		{'c', pbs.AttrCheckpoint, checkpoint},
		{'e', pbs.AttrErrorPath, d.outputPath},
		{'E', pbs.AttrNodeExclusive, always("True")},
		{'f', pbs.AttrFaultTolerant, always("True")},
		{'h', pbs.AttrHoldTypes, always("u")},
		{'i', pbs.AttrIdleSlotLimit, integer(1, maxSeconds)},
		{'j', pbs.AttrJoinPath, joinPath},
		{'k', pbs.AttrKeepFiles, keepFiles},
		{'K', pbs.AttrUserKillDelay, integer(1, maxSeconds)},
		{'m', pbs.AttrMailPoints, mailPoints},
		{'M', pbs.AttrMailUsers, nameList},
		{'n', pbs.AttrNodeExclusive, always("True")},
		{'N', pbs.AttrJobName, jobName},
		{'o', pbs.AttrOutputPath, d.outputPath},
		{'p', pbs.AttrPriority, integer(-1024, 1023)},
		{'P', pbs.AttrProxyUser, nonEmpty},
		{'r', pbs.AttrRerunable, boolean},
		{'R', pbs.AttrRemoveFiles, removeFiles},
		{'S', pbs.AttrShellPathList, d.shellList},
		{'T', pbs.AttrJobType, nonEmpty},
		{'u', pbs.AttrUserList, nameList},
	}
}

// apply takes in one option.
func (d *draft) apply(o option) error {
	if d.isMoabs(o) && o.letter == 'E' { // To qsub it means whole nodes.
		d.ignoreOption(o.at, "-E", o.String(),
			"only an array gets MOAB_ variables, for its index and size; use the PBS_ ones")
		return nil
	}
	if err := d.applyValue(o); err != nil {
		return o.refuse(err)
	}
	if strings.IndexByte("bdDIvVwz", o.letter) >= 0 {
		d.remember(translate.Resource{Name: "-" + string(o.letter), Value: o.value, Position: o.at})
	}
	return nil
}

func (d *draft) remember(o translate.Resource) {
	options := &d.job.Written.Options
	if o.Name != "-v" {
		*options = slices.DeleteFunc(*options, func(old translate.Resource) bool { return old.Name == o.Name })
	}
	if len(*options) < maxSettings {
		*options = append(*options, o)
	}
}

func (d *draft) applyValue(o option) (err error) {
	mayHoldLines := o.letter == 'v' || o.letter == 'F'
	if strings.ContainsFunc(o.value,
		func(r rune) bool { return r == 0 || !mayHoldLines && unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return errors.New("it holds a control character")
	}
	if !mayHoldLines {
		// Tools pass on the line break of the id that an earlier qsub printed.
		o.value = strings.TrimSpace(o.value)
		if o.letter != 'W' && o.letter != 'l' && strings.ContainsAny(o.value, "\r\n") {
			return errors.New("it holds a line break")
		}
	}
	for _, attribute := range d.attributeOptions() {
		if attribute.letter == o.letter {
			value, err := attribute.check(o.value)
			d.setOrClear(attribute.name, value, o.at)
			return err
		}
	}
	switch o.letter {
	case 'b':
		d.job.Patience, err = seconds(o.value)
	case 'C':
		d.prefix = o.value
		if o.inScript() {
			d.ignoreOption(o.at, "-C", o.String(), "the prefix of directives can be changed only on the command line")
		}
	case 'd':
		d.startDir, err = d.folder(o)
	case 'D':
		d.rootDir, err = d.folder(o)
	case 'w':
		d.workDir, err = d.folder(o)
	case 'F':
		d.setOrClear(pbs.AttrJobArguments, o.value, o.at)
	case 'I':
		d.job.Interactive = true
	case 'J', 't':
		err = d.setArray(o)
	case 'l':
		err = d.addResources(o)
	case 'L':
		err = d.addTasks(o)
	case 'q':
		err = d.setDestination(o)
	case 'v':
		err = d.addVariables(o)
	case 'V':
		d.exportAll = true
	case 'W':
		err = d.addAttributes(o)
	case 'x':
		d.runCommand = o
	case 'X':
		d.set(pbs.AttrForwardX11, "True", o.at)
	case 'z':
		d.job.Quiet = true
	}
	return err
}

// seconds returns a wait that is never zero, which stands for none given.
func seconds(text string) (time.Duration, error) {
	n, err := parseInteger(text, 0, maxSeconds)
	return max(time.Duration(n)*time.Second, time.Nanosecond), err
}

func (d *draft) setArray(o option) (err error) {
	name, other := pbs.AttrArrayRequest, pbs.AttrProIndexes
	if o.letter == 't' && d.isMoabs(o) {
		o.value, err = d.moabRange(o)
		if err != nil {
			return err
		}
	}
	if o.letter == 'J' {
		name, other = other, name
		if _, err := strconv.Atoi(o.value); err == nil {
			return errors.New("write a range such as 1-10 or 1-10:2; a job cannot choose its id")
		}
	}
	if o.value == "" {
		return errors.New("write a range such as 1-10")
	}
	d.setOrClear(other, "", o.at)
	d.set(name, o.value, o.at)
	return nil
}

func (d *draft) setDestination(o option) error {
	queue, server, _ := strings.Cut(o.value, "@")
	if strings.ContainsAny(server, "@/ \t") {
		return errors.New("write QUEUE, QUEUE@SERVER or @SERVER")
	}
	d.setOrClear(pbs.AttrQueue, queue, o.at)
	d.setOrClear(pbs.AttrServer, server, o.at)
	return nil
}

func (d *draft) checkCombinations() error {
	array := d.has(pbs.AttrArrayRequest) || d.has(pbs.AttrProIndexes)
	limited := strings.Contains(string(d.get(pbs.AttrArrayRequest).Value+d.get(pbs.AttrProIndexes).Value), "%")
	switch {
	case d.has(pbs.AttrSlotLimit) && limited:
		return errorAt(StatusUsage, d.get(pbs.AttrSlotLimit).Position,
			"max_run_subjobs and the range's %% both limit the array; drop one of them")
	case d.has(pbs.AttrIdleSlotLimit) && !array:
		return errorAt(StatusUsage, d.get(pbs.AttrIdleSlotLimit).Position,
			"-i limits the idle elements of an array; add -t, or drop -i")
	case d.runCommand.letter != 0 && !d.job.Interactive:
		return errorAt(StatusUsage, d.runCommand.at,
			"-x runs a command in an interactive job; add -I, or write qsub -- COMMAND for a batch job")
	case d.has(pbs.AttrForwardX11) && d.getenv("DISPLAY") == "" && !d.Offline:
		return errorAt(StatusUsage, d.get(pbs.AttrForwardX11).Position,
			"DISPLAY not set; -X needs a display, so log in with ssh -X or drop -X")
	case d.job.Interactive && array:
		return errorf(StatusUsage, "an interactive job cannot be an array; drop -I or the range")
	}
	return nil
}
