package submit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/textfile"
	"github.com/pbsgate/pbsgate/translate"
)

// entry is one member of a list of the form "name=value,name".
type entry struct {
	name, value string
	assigned    bool
	at          translate.Position
}

// splitList cuts an option's value at its commas. A value keeps a comma that follows a backslash, or that is inside
// quotes which enclose the whole value. Empty entries are dropped.
func splitList(o option) []entry {
	var entries []entry
	for rest := o.value; ; {
		if rest = strings.TrimLeft(rest, ", \t\r\n"); rest == "" {
			return entries
		}
		e := entry{at: o.at}
		if o.inScript() {
			e.at.Column += len(o.value) - len(rest)
		}
		end := strings.IndexAny(rest, "=,")
		if end < 0 {
			end = len(rest)
		}
		e.name = strings.TrimSpace(rest[:end])
		if rest, e.assigned = strings.CutPrefix(rest[end:], "="); e.assigned {
			e.value, rest = cutValue(rest)
		}
		entries = append(entries, e)
	}
}

func cutValue(text string) (value, rest string) {
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		inner, after, closed := strings.Cut(text[1:], text[:1])
		if after = strings.TrimLeft(after, " "); closed && (after == "" || after[0] == ',') {
			return inner, after
		}
	}
	end := 0
	for end < len(text) && (text[end] != ',' || end > 0 && text[end-1] == '\\') {
		end++
	}
	return strings.ReplaceAll(text[:end], `\,`, ","), text[end:]
}

func (e entry) String() string {
	if e.assigned {
		return e.name + "=" + e.value
	}
	return e.name
}

// rejoin gives back to the value before it each entry that a comma has cut off by mistake.
func rejoin(entries []entry, belongs func(before, e entry) bool) []entry {
	var joined []entry
	for i := 0; i < len(entries); {
		first, pieces := entries[i], []string{entries[i].value}
		for i++; i < len(entries) && first.assigned && belongs(first, entries[i]); i++ {
			pieces = append(pieces, entries[i].String())
		}
		first.value = strings.Join(pieces, ",")
		joined = append(joined, first)
	}
	return joined
}

func isIdentifier(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return madeOf(text, letters+"0123456789") && madeOf(text[:1], letters)
}

// addResources takes in one -l.
func (d *draft) addResources(o option) error {
	entries := rejoin(splitList(o), func(before, e entry) bool {
		takesList := before.name == "hostlist" || before.name == "feature" || before.name == "mppnodes"
		return takesList && !e.assigned && e.name != "wd"
	})
	if len(entries) == 0 {
		return errors.New("write NAME=VALUE, such as walltime=1:00:00")
	}
	for _, e := range entries {
		switch {
		case e.name == "wd" && !e.assigned:
			e.value = "True"
		case !e.assigned:
			return fmt.Errorf("%s has no value; write NAME=VALUE, with commas between resources", textfile.Shorten(e.name, maxShownValue))
		case e.name == "":
			return errors.New("a name is missing before =")
		}
		d.set(pbs.ResourcePrefix+e.name, strings.TrimSpace(e.value), e.at)
	}
	return nil
}

// addTasks takes in one -L. Those on the command line replace the script's.
func (d *draft) addTasks(o option) error {
	o.value = strings.Join(strings.Fields(o.value), "")
	tasks := translate.Resource{Name: translate.Tasks, Value: o.value, Position: o.at}
	if _, _, err := translate.Parse([]translate.Resource{tasks}, translate.Torque); err != nil {
		if refusal, ok := errors.AsType[*translate.Error](err); ok {
			return errors.New(refusal.Finding.Reason)
		}
		return err
	}
	if len(d.tasks) > 0 && d.tasks[0].Position.Line > 0 && !o.inScript() {
		d.tasks = nil
		d.setOrClear("L_Request", "", o.at)
	}
	d.tasks = append(d.tasks, tasks)
	d.extend("L_Request", " ", "-L "+o.value, o.at)
	return nil
}

// checkResources refuses conflicts only, and parses only a list that may have one.
func (d *draft) checkResources() error {
	if len(d.tasks) == 0 && (!d.has(pbs.ResourcePrefix+"nodes") || !d.has(pbs.ResourcePrefix+"ncpus")) {
		return nil
	}
	list := d.tasks
	for _, s := range d.settings {
		if name, found := strings.CutPrefix(s.Name, pbs.ResourcePrefix); found {
			list = append(list, translate.Resource{Name: name, Value: string(s.Value), Position: s.Position})
		}
	}
	_, _, err := translate.Parse(list, translate.Torque)
	if refusal, ok := errors.AsType[*translate.Error](err); ok && refusal.Fault == translate.Conflict {
		return errorAt(StatusConflict, refusal.Finding.Position, "%s %s", refusal.Finding.Subject, refusal.Finding.Reason)
	}
	return nil
}

// addAttributes takes in one -W.
func (d *draft) addAttributes(o option) error {
	if o.value == "" {
		return errors.New("write NAME=VALUE, such as depend=afterok:12")
	}
	// What has no name is an extension of Moab, as under Torque.
	if name, _, assigned := strings.Cut(o.value, "="); !assigned || strings.Contains(name, ":") {
		o.value = "x=" + strings.TrimPrefix(o.value, "x:")
	}
	for _, e := range rejoin(splitList(o), func(_, e entry) bool { return !e.assigned || !isIdentifier(e.name) }) {
		if e.name == "" || !e.assigned {
			return errors.New("write NAME=VALUE, with commas between attributes")
		}
		if err := d.addAttribute(e); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return nil
}

func (d *draft) addAttribute(e entry) (err error) {
	value := strings.TrimSpace(e.value)
	if e.name != "depend" && strings.ContainsAny(value, "\r\n") {
		return errors.New("it holds a line break")
	}
	switch e.name {
	case "x":
		d.extend(e.name, ";", value, e.at)
		d.job.Written.Lists = append(d.job.Written.Lists, translate.Resource{Name: translate.Extensions, Value: value, Position: e.at})
		return nil
	case "stagein", "stageout":
		d.extend(e.name, ",", value, e.at)
		return checkStaging(value)
	case "job_radix":
		d.note(translate.Ignored, e.at, e.String(), "the server starts a job on each of its hosts directly")
		return nil
	case "interactive":
		value, err = boolean(value)
		d.job.Interactive = value == "True"
		return err
	case "block":
		value, err = boolean(value)
		if d.job.Block = value == "True"; !d.job.Block {
			d.setOrClear(e.name, "", e.at)
			return err
		}
	case "depend":
		value = strings.NewReplacer("\r", "", "\n", "").Replace(value)
	case "fault_tolerant":
		value, err = boolean(value)
	case "group_list":
		value, err = nameList(value)
	case "umask":
		value, err = umask(value)
	}
	d.set(e.name, value, e.at)
	return err
}

func umask(text string) (string, error) {
	mask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return "", errors.New("write an octal mask such as 022")
	}
	return fmt.Sprintf("%04o", mask), nil
}

func checkStaging(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		local, remote, _ := strings.Cut(item, "@")
		if host, path, _ := strings.Cut(remote, ":"); local == "" || host == "" || path == "" {
			return errors.New("write LOCAL@HOST:REMOTE, with commas between files")
		}
	}
	return nil
}
