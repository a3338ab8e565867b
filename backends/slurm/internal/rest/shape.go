package rest

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// shape writes the bodies of requests as one family of API versions wants them. Replies need no such thing: the
// types in values.go read both forms.
type shape interface {
	// part describes one part of a job.
	part(Submission, translate.SlurmPart) any
	// timeLimit is the update that sets the limit, or lifts it if minutes is zero.
	timeLimit(minutes int) any
}

// submitBody has Job for a plain job, and Jobs for a heterogeneous one.
type submitBody struct {
	Script string `json:"script"`
	Job    any    `json:"job,omitempty"`
	Jobs   []any  `json:"jobs,omitempty"`
}

func newSubmitBody(in shape, s Submission) submitBody {
	if len(s.Job.Parts) == 1 {
		return submitBody{Script: s.Script, Job: in.part(s, s.Job.Parts[0])}
	}
	body := submitBody{Script: s.Script}
	for _, part := range s.Job.Parts {
		body.Jobs = append(body.Jobs, in.part(s, part))
	}
	return body
}

// commonPart holds the fields that are the same in both shapes. user_id and group_id, which can abort slurmrestd, are
// left to the token. argv, which aborts that of 22.05, is not used either.
type commonPart struct {
	Name         string `json:"name,omitempty"`
	Comment      string `json:"comment,omitempty"`
	Partition    string `json:"partition,omitempty"`
	Account      string `json:"account,omitempty"`
	QOS          string `json:"qos,omitempty"`
	Reservation  string `json:"reservation,omitempty"`
	Licenses     string `json:"licenses,omitempty"`
	Nice         int    `json:"nice,omitempty"`
	Nodes        string `json:"nodes,omitempty"`
	Tasks        int    `json:"tasks,omitempty"`
	TasksPerNode int    `json:"tasks_per_node,omitempty"`
	CPUsPerTask  int    `json:"cpus_per_task,omitempty"`
	Constraints  string `json:"constraints,omitempty"`
	Hold         bool   `json:"hold"`
	Directory    string `json:"current_working_directory"`
	Output       string `json:"standard_output"`
	Error        string `json:"standard_error"`
}

func newCommonPart(s Submission, p translate.SlurmPart) commonPart {
	job := s.Job
	common := commonPart{
		Name: job.Name, Comment: s.Comment, Partition: job.Partition, Account: job.Account, QOS: job.QOS,
		Reservation: job.Reservation, Licenses: job.Licenses, Nice: job.Nice,
		Tasks: p.Tasks, TasksPerNode: p.TasksPerNode, CPUsPerTask: p.CPUsPerTask, Constraints: p.Constraints,
		Hold: true, Directory: cmp.Or(s.Directory, "/"), Output: "/dev/null", Error: "/dev/null",
	}
	if p.Nodes > 0 {
		// A single number is only a minimum in some releases.
		common.Nodes = strconv.Itoa(p.Nodes) + "-" + strconv.Itoa(p.Nodes)
	}
	return common
}

// gres lists the generic resources of each node, with prefix before each.
func gres(p translate.SlurmPart, prefix string) string {
	var all []string
	if p.GPUs > 0 {
		all = append(all, prefix+"gpu:"+strconv.Itoa(p.GPUs))
	}
	for _, entry := range p.Gres {
		all = append(all, prefix+entry)
	}
	return strings.Join(all, ",")
}
