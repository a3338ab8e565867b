package submit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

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
	value, err = withoutBreaks(e.name, value)
	if err != nil {
		return err
	}
	switch e.name {
	case pbs.AttrExtensions:
		d.extend(e.name, ";", value, e.at)
		d.job.Written.Lists = append(d.job.Written.Lists,
			translate.Resource{Name: translate.Extensions, Value: value, Position: e.at})
		return nil
	case pbs.AttrStageIn, pbs.AttrStageOut:
		d.extend(e.name, ",", value, e.at)
		return checkStaging(value)
	case "job_radix":
		d.ignore(e.at, e.String(), "the server starts a job on each of its hosts directly")
		return nil
	case pbs.AttrInteractive:
		value, err = boolean(value)
		d.job.Interactive = value == "True"
		return err
	case pbs.AttrBlock:
		value, err = boolean(value)
		d.job.Block = value == "True"
		if !d.job.Block {
			d.setOrClear(e.name, "", e.at)
			return err
		}
	case pbs.AttrDepend:
		d.extend(e.name, ",", value, e.at)
		return nil
	case "max_run_subjobs":
		e.name = pbs.AttrSlotLimit
		value, err = integer(1, pbs.MaxSlotLimit)(value)
	case pbs.AttrFaultTolerant:
		value, err = boolean(value)
	case pbs.AttrGroupList:
		value, err = nameList(value)
	case pbs.AttrUmask:
		value, err = umask(value)
	}
	d.set(e.name, value, e.at)
	return err
}

// withoutBreaks lets a dependency hold line breaks: tools pass on those around the id that qsub or msub printed.
func withoutBreaks(name, value string) (string, error) {
	switch {
	case !strings.ContainsAny(value, "\r\n"):
		return value, nil
	case name == pbs.AttrDepend, name == pbs.AttrExtensions && strings.Contains(strings.ToLower(value), "depend"):
		return strings.NewReplacer("\r", "", "\n", "").Replace(value), nil
	}
	return "", errors.New("it holds a line break")
}

func umask(text string) (string, error) {
	mask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return "", errors.New("write an octal mask such as 022")
	}
	return fmt.Sprintf("%04o", mask), nil
}

func checkStaging(list string) error {
	if _, ok := pbs.ParseTransfers(list); !ok || slices.Contains(strings.Split(list, ","), "") {
		return errors.New("write LOCAL@HOST:REMOTE, with commas between files")
	}
	return nil
}
