package slurm

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	digits   = "0123456789"
	maxHosts = 4096
)

func isNumber(text string) bool { return text != "" && strings.Trim(text, digits) == "" }

func (j *job) partition(o option) outcome {
	first, _, several := strings.Cut(o.Value(), ",")
	j.Set(pbs.AttrQueue, first, o.Position)
	if several {
		return header.Approximate("a job has one queue, so it goes to %s", first)
	}
	return header.Exact("the job's queue")
}

func (j *job) timeLimit(o option) outcome {
	text := o.Value()
	if isNumber(text) {
		text += ":00"
	}
	limit, err := header.Clock(text)
	if err != nil {
		return header.Refuse("write minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS:MINUTES:SECONDS")
	}
	return j.TimeLimit(o, "walltime", limit)
}

func (j *job) signal(o option) outcome {
	value := o.Value()
	if _, rest, flagged := strings.Cut(value, ":"); flagged {
		value = rest
	}
	j.SetResource("signal", value, o.Position)
	return header.Approximate("the script gets the signal, as with B:, and so do the programs that it runs")
}

func (j *job) nodes(o option) outcome {
	least, most, isRange := strings.Cut(o.Value(), "-")
	if _, err := header.Count(most); isRange && err != nil {
		return header.Refuse("%v", err)
	}
	return j.Number(o, &j.Layout.Nodes, least, "the number of nodes, which is the least of a range")
}

// memory refuses a second way to count it, as sbatch does.
func (j *job) memory(o option, field *int64, whose string) outcome {
	if j.memoryFor != "" && j.memoryFor != whose {
		return header.Refuse("memory is already given for %s; keep one of the two", j.memoryFor)
	}
	j.memoryFor = whose
	return j.Memory(o, field, o.Value(), "mb", whose)
}

func (j *job) nodeMemory(o option) outcome {
	if bytes, err := header.Size(o.Value(), "mb"); err == nil && bytes == 0 {
		j.Switch(o, pbs.AttrNodeExclusive, true, "")
		return header.Approximate("the job gets its nodes to itself, and so all of their memory")
	}
	return j.memory(o, &j.Layout.NodeMemory, "each node")
}

func (j *job) exclusive(o option) outcome {
	return j.Switch(o, pbs.AttrNodeExclusive, true, "no other job shares the nodes")
}

func (j *job) gres(o option) outcome {
	var others []string
	result := header.Exact("the site's generic resources")
	for entry := range strings.SplitSeq(o.Value(), ",") {
		switch name, count, _ := strings.Cut(strings.TrimPrefix(entry, "gres/"), ":"); name {
		case "gpu":
			result = j.gpus(o, &j.Layout.NodeGPUs, cmp.Or(count, "1"), "on each node")
		case "none":
		default:
			others = append(others, entry)
		}
	}
	j.SetResource("gres", strings.Join(others, "%"), o.Position)
	return result
}

func (j *job) gpus(o option, field *int, count, whose string) outcome {
	switch {
	case count == "0":
		*field = 0
		return header.Exact("no GPUs")
	case strings.Trim(count, digits) != "":
		return header.Refuse("GPUs are not chosen by their model; give only their number, and a property with --constraint")
	}
	return j.Number(o, field, count, "the GPUs "+whose)
}

func (j *job) licences(o option) outcome {
	j.SetResource("software", strings.ReplaceAll(o.Value(), ",", "%"), o.Position)
	return header.Exact("the site's generic resources")
}

func (j *job) constraint(o option) outcome {
	value := o.Value()
	if strings.ContainsAny(value, "[]()*") || strings.Contains(value, "|") && strings.ContainsAny(value, "&,") {
		return header.Refuse("only properties joined by & alone, or by | alone, can be honoured")
	}
	j.SetResource("feature", strings.NewReplacer("&", ":", ",", ":").Replace(value), o.Position)
	return header.Exact("the properties of every node")
}

func (j *job) nodeList(o option) outcome {
	hosts, err := hostrange.Expand(o.Value(), maxHosts)
	j.hosts, j.hostCount = o, len(hosts)
	j.SetResource("hostlist", strings.Join(hosts, "+"), o.Position)
	return header.Exact("the job's nodes").Unless(err)
}

func (j *job) exclude(o option) outcome {
	hosts, err := hostrange.Expand(o.Value(), maxHosts)
	j.SetResource("excludenodes", strings.Join(hosts, ":"), o.Position)
	return header.Exact("the nodes to keep off").Unless(err)
}

func (j *job) openMode(o option) outcome {
	switch o.Value() {
	case "append":
		j.Set(pbs.AttrReplaceFiles, "", o.Position)
		return header.Exact("output is added to the files")
	case "truncate":
		j.Set(pbs.AttrReplaceFiles, "oe", o.Position)
		return header.Exact("the files are emptied first")
	}
	return header.Refuse("write append or truncate")
}

func (j *job) mailType(o option) outcome {
	letters := map[string]string{"BEGIN": "b", "END": "e", "FAIL": "af", "ALL": "abe", "NONE": "n"}
	// Several such lines add up.
	wanted := string(j.Get(pbs.AttrMailPoints).Value)
	result := header.Exact("when mail is sent")
	for kind := range strings.SplitSeq(strings.ToUpper(o.Value()), ",") {
		wanted += letters[kind]
		if letters[kind] == "" && kind != "ARRAY_TASKS" {
			result = header.Approximate("no mail is sent for %.80s", kind)
		}
	}
	points := strings.Map(func(letter rune) rune {
		if strings.ContainsRune(wanted, letter) {
			return letter
		}
		return -1
	}, "abef")
	j.Set(pbs.AttrMailPoints, cmp.Or(points, "n"), o.Position)
	return result
}

func (j *job) array(o option) outcome {
	_, _, err := pbs.ParseArrayRequest(o.Value())
	return j.Take(o, pbs.AttrArrayRequest, "the script runs once for each index").Unless(err)
}

func (j *job) dependency(o option) outcome {
	types := map[string]string{
		"after": "after", "afterany": "afterany", "afterok": "afterok", "afternotok": "afternotok",
		"aftercorr": "aftereachok",
	}
	var clauses []string
	for clause := range strings.SplitSeq(o.Value(), ",") {
		if isNumber(clause) {
			clause = "afterany:" + clause
		}
		kind, list, _ := strings.Cut(clause, ":")
		ids := strings.Split(list, ":")
		for i, id := range ids {
			number, index, isElement := strings.Cut(id, "_")
			if types[kind] == "" || !isNumber(number) || isElement && !isNumber(index) {
				return header.Refuse("write after, afterany, afterok, afternotok or aftercorr with the numbers of jobs, " +
					"as in afterok:12:13; there is no singleton, no delay and no ?")
			}
			if isElement {
				ids[i] = number + "[" + index + "]"
			}
		}
		clauses = append(clauses, types[kind]+":"+strings.Join(ids, ":"))
	}
	j.Set(pbs.AttrDepend, strings.Join(clauses, ","), o.Position)
	return header.Exact("the job waits for those that qstat lists under these numbers")
}

func (j *job) begin(o option) outcome {
	delay, isRelative := strings.CutPrefix(strings.ToLower(o.Value()), "now")
	if !isRelative {
		return j.StartAt(o, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, time.TimeOnly, "15:04")
	}
	const day = 24 * time.Hour
	units := map[string]time.Duration{
		"": time.Second, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
	}
	delay = cmp.Or(strings.TrimPrefix(delay, "+"), "0")
	word := strings.TrimLeft(delay, digits)
	count, err := strconv.ParseUint(strings.TrimSuffix(delay, word), 10, 31)
	unit := units[strings.TrimSuffix(word, "s")]
	if err != nil || unit == 0 || time.Duration(count) > 10*365*day/unit {
		return header.Refuse("write a delay such as now+30minutes, of ten years at most")
	}
	return j.StartAfter(o, time.Now().Add(time.Duration(count)*unit))
}

func (j *job) nice(o option) outcome {
	const usual, lowest = "100", 1024
	n, err := strconv.ParseUint(cmp.Or(o.Value(), usual), 10, 31)
	if err != nil {
		return header.Refuse("write a whole number from 0")
	}
	j.Set(translate.PriorityAttribute, strconv.Itoa(-int(min(n, lowest))), o.Position)
	return header.Exact("lowers the job's priority")
}
