package submit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// addResources takes in one -l.
func (d *draft) addResources(o option) error {
	entries := rejoin(splitList(o), func(before, e entry) bool {
		return translate.TakesList(before.name) && !e.assigned && e.name != "wd"
	})
	if !strings.Contains(o.value, "depend=") && strings.ContainsAny(o.value, "\r\n") {
		return errors.New("it holds a line break")
	}
	if len(entries) == 0 {
		return errors.New("write NAME=VALUE, such as walltime=1:00:00")
	}
	for _, e := range entries {
		switch {
		case e.name == "wd" && !e.assigned:
			e.value = "True"
		case !e.assigned:
			return fmt.Errorf("%s has no value; write NAME=VALUE, with commas between resources",
				text.Shorten(e.name, maxShownValue))
		case e.name == "":
			return errors.New("a name is missing before =")
		}
		value, err := withoutBreaks(e.name, strings.TrimSpace(e.value))
		if err != nil {
			return err
		}
		// A later one of these must not undo an earlier one.
		switch e.name {
		case "depend":
			d.extend(pbs.ResourcePrefix+e.name, ",", value, e.at)
		case "excludenodes":
			d.extend(pbs.ResourcePrefix+e.name, ":", value, e.at)
		default:
			d.set(pbs.ResourcePrefix+e.name, value, e.at)
		}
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
		d.setOrClear(pbs.AttrTasks, "", o.at)
	}
	d.tasks = append(d.tasks, tasks)
	d.extend(pbs.AttrTasks, " ", "-L "+o.value, o.at)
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
		f := refusal.Finding
		return &Error{Status: StatusConflict, Text: f.Subject + " " + f.Reason, Position: f.Position, Attribute: f.Attribute}
	}
	return nil
}
