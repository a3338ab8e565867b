package torque

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

// Attributes that only the wire has.
const (
	attrTasks       = "L_Request"
	attrRadix       = "job_radix"
	attrDestination = "destination"
)

// newSubmission returns all of a job but its script.
func newSubmission(q *batch.Request, siteDialect string) (*api.Submission, error) {
	given := map[string]string{}
	request := &api.Submission{}
	var variables []string
	for _, a := range q.Attributes {
		given[a.Name] = a.Value
		if a.Name == pbs.AttrVariableList {
			variables = append(variables, splitVariables(a.Value)...)
		}
	}
	request.Environment = environmentOf(variables)
	set := func(name, value string) {
		request.Settings = append(request.Settings, api.Setting{Name: name, Value: api.Text(value)})
	}
	for _, a := range q.Attributes {
		row := pbs.FindAttribute(a.Name)
		switch {
		case a.Name == pbs.AttrVariableList, a.Name == pbs.AttrSubmitHost, a.Name == attrRadix:
		case a.Name == pbs.AttrReqInformation && given[attrTasks] != "": // It says the same in other words.
		case row != nil && strings.EqualFold(a.Value, row.Default): // qsub sends these whatever the user asks for.
		case a.Name == pbs.AttrInteractive && isFalse(a.Value):
		case a.Name == pbs.AttrInteractive:
			set(a.Name, "True")
			set(pbs.AttrTerminalPort, a.Value)
		default:
			setting, err := settingOf(a, given[pbs.AttrSubmitHost])
			if err != nil {
				return nil, err
			}
			request.Settings = append(request.Settings, setting)
		}
	}
	// The client has chosen this server by connecting to it.
	if queue, _, _ := strings.Cut(q.Argument, "@"); queue != "" {
		set(pbs.AttrQueue, queue)
	}
	if given[pbs.AttrJobName] == "" {
		set(pbs.AttrJobName, "none")
	}
	if dir := valueOf(variables, "PBS_O_WORKDIR"); dir != "" && given[pbs.AttrWorkDir] == "" {
		set(pbs.AttrWorkDir, dir)
	}
	if siteDialect != "" && siteDialect != pbs.TorqueDialect && given[pbs.AttrDialect] == "" {
		set(pbs.AttrDialect, pbs.TorqueDialect)
	}
	return request, nil
}

func isFalse(value string) bool {
	isTrue, err := pbs.ParseBool(value)
	return err == nil && !isTrue
}

// settingOf puts an attribute into the API's words. ownHost is what the client calls its host, if it has said.
func settingOf(a batch.Attribute, ownHost string) (api.Setting, error) {
	switch a.Name {
	case attrTasks:
		a.Name = pbs.AttrTasks
	case pbs.AttrExtensions:
		// qsub makes "x=x:NAME" of "-W x:NAME".
		a.Value = strings.TrimPrefix(a.Value, "x:")
	case pbs.AttrUmask:
		// qsub sends it in decimal. qalter and the libraries send what was typed, where a leading 0 means octal.
		mask, err := strconv.ParseUint(a.Value, 0, 9)
		if err != nil {
			return api.Setting{}, &pbs.Error{Code: pbs.BadValue, Subject: a.Name}
		}
		a.Value = fmt.Sprintf("%04o", mask)
	case pbs.AttrForwardX11:
		// The value is the display's secret, and other users can see attributes.
		a.Value = "True"
	case pbs.AttrOutputPath, pbs.AttrErrorPath:
		// The host may have joined under another name than its own.
		if host, file := admit.SplitHost(a.Value); host == ownHost {
			a.Value = ":" + file
		}
	}
	return api.Setting{Name: a.Name, Value: api.Text(a.Value)}, nil
}

// splitVariables reads a Variable_List. A comma or a line break ends an item, and a backslash makes the next byte
// literal.
func splitVariables(list string) (items []string) {
	var item []byte
	// kept is the item's length without the blanks at its end.
	kept := 0
	for i := 0; i <= len(list); i++ {
		switch {
		case i == len(list) || list[i] == ',' || list[i] == '\n':
			if kept > 0 {
				items = append(items, string(item[:kept]))
			}
			item, kept = item[:0], 0
		case list[i] == ' ' || list[i] == '\t':
			if kept > 0 {
				item = append(item, list[i])
			}
		default:
			if list[i] == '\\' && i+1 < len(list) {
				i++
			}
			item = append(item, list[i])
			kept = len(item)
		}
	}
	return rejoin(items)
}

// rejoin gives a value back the commas that its sender did not escape, as qsub does not in the name of a folder.
func rejoin(items []string) (variables []string) {
	for len(items) > 0 {
		end := 1
		for end < len(items) && !strings.Contains(items[end], "=") {
			end++
		}
		variables = append(variables, strings.Join(items[:end], ","))
		items = items[end:]
	}
	return variables
}

func valueOf(variables []string, name string) string {
	for _, variable := range variables {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// environmentOf keeps one value for each name. It leaves out those that the server sets, and those with which -V in a
// job would mislead the new job.
func environmentOf(variables []string) (environment []api.Text) {
	insideJob := valueOf(variables, "PBS_JOBID") != ""
	place := map[string]int{}
	for _, variable := range variables {
		name, _, assigned := strings.Cut(variable, "=")
		i, repeated := place[name]
		switch ofSubmitter := strings.HasPrefix(name, "PBS_O_"); {
		case !assigned || slices.Contains([]string{"PBS_O_HOST", "PBS_O_SERVER", "PBS_O_QUEUE"}, name):
		case ofSubmitter && repeated: // qsub's own come before those of -V.
		case !ofSubmitter && insideJob && submit.DescribesJob(name):
		case repeated:
			environment[i] = api.Text(variable)
		default:
			place[name] = len(environment)
			environment = append(environment, api.Text(variable))
		}
	}
	return environment
}
