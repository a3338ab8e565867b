package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/api"
)

// ProVersion is the release of OpenPBS whose forms PBS Pro's clients get.
const ProVersion = "23.06.06"

// AsPro returns the job in PBS Pro's words, where a finished job is in state F.
func AsPro(job api.Job) api.Job {
	if job.State == "C" {
		job.State = "F"
	}
	job.Attributes = slices.Clone(job.Attributes)
	for i := range job.Attributes {
		switch a := &job.Attributes[i]; a.Name {
		case "job_state":
			a.Value = api.Text(job.State)
		case "exec_host":
			a.Value = api.Text(proExecHost(string(a.Value)))
		case "exit_status":
			a.Name = "Exit_status"
		case "start_time":
			a.Name = "stime"
		case "start_count":
			a.Name = "run_count"
		case "job_array_id":
			a.Name = "array_index"
		}
	}
	return job
}

// proExecHost turns "n1/0-3+n2/1" into "n1/0*4+n2/1".
func proExecHost(execHost string) string {
	hosts := strings.Split(execHost, "+")
	for i, entry := range hosts {
		host, cores, _ := strings.Cut(entry, "/")
		if end := strings.IndexAny(cores, ",-"); end >= 0 {
			hosts[i] = host + "/" + cores[:end] + "*" + strconv.Itoa(countCores(cores))
		}
	}
	return strings.Join(hosts, "+")
}

// countCores counts the members of a list such as "0-3,6".
func countCores(list string) int {
	count := 0
	for part := range strings.SplitSeq(list, ",") {
		count++
		if first, last, isRange := strings.Cut(part, "-"); isRange {
			count += number(last) - number(first)
		}
	}
	return count
}
