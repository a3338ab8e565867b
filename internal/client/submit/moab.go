package submit

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
)

const moabPrefix = "#MSUB"

// parseScript reads Moab's directives too for msub, and for a script that has no others.
func (d *draft) parseScript(text []byte, prefix string) (pbsscript.Script, error) {
	if prefix != pbsscript.DefaultPrefix {
		return pbsscript.Parse(text, prefix)
	}
	if !d.Moab {
		script, err := pbsscript.Parse(text, prefix)
		isMoabs := func(r pbsscript.Remark) bool { return strings.HasPrefix(r.Text, moabPrefix) }
		if err != nil || script.Directives || !slices.ContainsFunc(script.Foreign, isMoabs) {
			return script, err
		}
	}
	d.moabScript = true
	return pbsscript.Parse(text, prefix, moabPrefix)
}

// isMoabs reports whether an option has msub's meaning.
func (d *draft) isMoabs(o option) bool { return d.Moab || d.moabScript && o.inScript() }

// moabRange takes the name out of msub's "NAME[1-9]%2", and returns the rest as qsub has it.
func (d *draft) moabRange(o option) (string, error) {
	name, rest, bracketed := strings.Cut(o.value, "[")
	if !bracketed {
		return o.value, nil
	}
	indexes, limit, closed := strings.Cut(rest, "]")
	if !closed || indexes == "" || limit != "" && limit[0] != '%' {
		return "", errors.New("write NAME[RANGE] or NAME[RANGE]%LIMIT, such as sweep[1-10]%2")
	}
	if name != "" {
		checked, err := jobName(name)
		if err != nil {
			return "", err
		}
		d.set(pbs.AttrJobName, checked, o.at)
	}
	return indexes + limit, nil
}

// addMoabArrayRange gives an array of msub's the number of its elements. That variable also has each element get
// MOAB_JOBARRAYINDEX.
func (d *draft) addMoabArrayRange() {
	request := d.get(pbs.AttrArrayRequest)
	if request.Value == "" || !d.Moab && !d.moabScript {
		return
	}
	// The server refuses a range that cannot be read.
	if indexes, _, err := pbs.ParseArrayRequest(string(request.Value)); err == nil {
		count := strconv.Itoa(indexes.Len())
		d.variables = append(d.variables, variable{"MOAB_JOBARRAYRANGE", count})
		d.job.Written.Variables = append(d.job.Written.Variables, Variable{Name: "MOAB_JOBARRAYRANGE", Value: count})
	}
}
