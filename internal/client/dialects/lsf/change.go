package lsf

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// noDependencies is the value of "depend" that removes all that -w can give.
const noDependencies = "after,afterok,afternotok,afterany"

// Change is what bmod asks for.
type Change struct {
	Settings []api.Setting
	// Queue is empty if the job stays where it is.
	Queue   string
	Parents []pbs.ID
}

// PrepareChange reads bmod's options for a job, which has the [WordsAttributes]. Errors are as those of [Prepare].
func PrepareChange(in submit.Invocation, listed api.Job) (*Change, error) {
	table := optionTable()
	values := table.Values
	table.Values = func(name string) (int, bool) {
		if name == "-wn" {
			return 0, true
		}
		return values(name)
	}
	options, operands, err := parseCommandLine(in.Args, table)
	if err != nil {
		return nil, err
	}
	if len(operands) > 0 {
		return nil, submit.Option{Name: operands[0]}.Refuse(submit.StatusUsage, "give the options, and then one job")
	}
	j := newJob(in)
	j.words = WordsOf(listed)
	old, change := j.words, &Change{}
	set := func(name, value string) {
		change.Settings = append(change.Settings, api.Setting{Name: name, Value: api.Text(value)})
	}
	var others []submit.Option
	removes := false
	for _, o := range options {
		_, request := CutIndexes(o.Value())
		switch {
		case o.Name == "-wn":
			removes, j.words.Dependency = true, ""
		case o.Name == "-J" && strings.HasPrefix(o.Value(), "%"):
			set(pbs.AttrSlotLimit, o.Value()[1:])
		case slices.Contains(strings.Fields("-q -W -c -b -P -sp -u -g -Jd -w"), o.Name), o.Name == "-J" && request == "":
			removes = removes || o.Name == "-w"
			others = append(others, o)
		default:
			return nil, j.record(o, header.Refuse("this cannot be changed; kill the job and submit it again"))
		}
	}
	if err := j.apply(others); err != nil {
		return nil, err
	}
	if err := j.settleDependencies(); err != nil {
		return nil, err
	}
	for _, name := range []string{
		pbs.AttrJobName, pbs.ResourcePrefix + "walltime", pbs.ResourcePrefix + "cput", pbs.AttrExecutionTime, pbs.AttrProject,
		pbs.AttrPriority, pbs.AttrMailUsers,
	} {
		if value := j.Get(name).Value; value != "" {
			set(name, string(value))
		}
	}
	if removes {
		set(pbs.AttrDepend, strings.TrimSuffix(noDependencies+","+string(j.Get(pbs.AttrDepend).Value), ","))
	}
	j.words.Requirements = old.Requirements
	if j.words != old && listed.Attributes.Get(pbs.AttrDialect) == pbs.LSFDialect {
		set(pbs.AttrDialectWords, j.words.encode())
	}
	change.Queue, change.Parents = string(j.Get(pbs.AttrQueue).Value), j.parents
	return change, nil
}

// Dependencies reads an expression of -w, for bwait. Errors are as those of [Prepare].
func Dependencies(in submit.Invocation, expression string) ([]pbs.Dependency, error) {
	j := newJob(in)
	j.given["-w"] = submit.Option{Name: "-w", Values: []string{expression}}
	if err := j.settleDependencies(); err != nil {
		return nil, err
	}
	var depends pbs.Depends
	err := pbs.DependReader{}.Add(&depends, string(j.Get(pbs.AttrDepend).Value))
	return depends.After, err
}
