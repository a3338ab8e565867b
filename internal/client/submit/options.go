package submit

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/translate"
)

// The names of the two settings that ask for an array.
const (
	torqueArray = "job_array_request"
	proArray    = "array_indices_submitted"
)

// maxSeconds bounds -b, -K and the waits of torque.cfg.
const maxSeconds = 1<<31 - 1

// attributeOf returns the attribute that an option sets by itself, and the function that checks a value and gives
// its stored spelling. The name is empty for the other options.
func (d *draft) attributeOf(letter byte) (name string, check func(string) (string, error)) {
	switch letter {
	case 'a':
		return "Execution_Time", d.startTime
	case 'A':
		return "Account_Name", func(text string) (string, error) { return text, nil }
	case 'c':
		return "Checkpoint", checkpoint
	case 'e':
		return "Error_Path", d.outputPath
	case 'E', 'n':
		return "node_exclusive", always("True")
	case 'f':
		return "fault_tolerant", always("True")
	case 'h':
		return "Hold_Types", always("u")
	case 'i':
		return "idle_slot_limit", integer(1, maxSeconds)
	case 'j':
		return "Join_Path", joinPath
	case 'k':
		return "Keep_Files", keepFiles
	case 'K':
		return "user_kill_delay", integer(1, maxSeconds)
	case 'm':
		return "Mail_Points", mailPoints
	case 'M':
		return "Mail_Users", nameList
	case 'N':
		return "Job_Name", jobName
	case 'o':
		return "Output_Path", d.outputPath
	case 'p':
		return "Priority", integer(-1024, 1023)
	case 'P':
		return "proxy_user", nonEmpty
	case 'r':
		return "Rerunable", boolean
	case 'R':
		return "Remove_Files", removeFiles
	case 'S':
		return "Shell_Path_List", d.shellList
	case 'T':
		return "jobtype", nonEmpty
	case 'u':
		return "User_List", nameList
	}
	return "", nil
}

// apply takes in one option.
func (d *draft) apply(o option) error {
	if d.isMoabs(o) && o.letter == 'E' { // To qsub it means whole nodes.
		d.addFinding(translate.Finding{
			Level: translate.Ignored, Position: o.at, Subject: o.String(),
			Reason:    "only an array gets MOAB_ variables, for its index and size; use the PBS_ ones",
			Attribute: "-E",
		})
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
	if name, check := d.attributeOf(o.letter); name != "" {
		value, err := check(o.value)
		d.setOrClear(name, value, o.at)
		return err
	}
	switch o.letter {
	case 'b':
		d.job.Patience, err = seconds(o.value)
	case 'C':
		d.prefix = o.value
		if o.inScript() {
			d.addFinding(translate.Finding{
				Level: translate.Ignored, Position: o.at, Subject: o.String(),
				Reason:    "the prefix of directives can be changed only on the command line",
				Attribute: "-C",
			})
		}
	case 'd':
		d.startDir, err = d.folder(o)
	case 'D':
		d.rootDir, err = d.folder(o)
	case 'w':
		d.workDir, err = d.folder(o)
	case 'F':
		d.setOrClear("job_arguments", o.value, o.at)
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
		d.set("forward_x11", "True", o.at)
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
	name, other := torqueArray, proArray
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
	d.setOrClear("queue", queue, o.at)
	d.setOrClear("server", server, o.at)
	return nil
}

func (d *draft) checkCombinations() error {
	array := d.has(torqueArray) || d.has(proArray)
	limited := strings.Contains(string(d.get(torqueArray).Value+d.get(proArray).Value), "%")
	switch {
	case d.has("slot_limit") && limited:
		return errorAt(StatusUsage, d.get("slot_limit").Position,
			"max_run_subjobs and the range's %% both limit the array; drop one of them")
	case d.has("idle_slot_limit") && !array:
		return errorAt(StatusUsage, d.get("idle_slot_limit").Position,
			"-i limits the idle elements of an array; add -t, or drop -i")
	case d.runCommand.letter != 0 && !d.job.Interactive:
		return errorAt(StatusUsage, d.runCommand.at,
			"-x runs a command in an interactive job; add -I, or write qsub -- COMMAND for a batch job")
	case d.has("forward_x11") && d.getenv("DISPLAY") == "" && !d.Offline:
		return errorAt(StatusUsage, d.get("forward_x11").Position,
			"DISPLAY not set; -X needs a display, so log in with ssh -X or drop -X")
	case d.job.Interactive && array:
		return errorf(StatusUsage, "an interactive job cannot be an array; drop -I or the range")
	}
	return nil
}
