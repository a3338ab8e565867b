package rest

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/job/hostlist"
)

// jobRecord is a job as the controller describes it.
type jobRecord struct {
	ID                 int64  `json:"job_id"`
	UID                uint32 `json:"user_id"`
	User               string `json:"user_name"`
	Group              string `json:"group_name"`
	Account, Partition string
	Name, Comment      string
	Directory          string `json:"current_working_directory"`
	Output             string `json:"standard_output"`
	Label              string `json:"mcs_label"`
	ArrayID            number `json:"array_job_id"`
	ArrayIndex         number `json:"array_task_id"`
	ArrayWaiting       string `json:"array_task_string"`

	State     list   `json:"job_state"`
	Reason    string `json:"state_reason"`
	Priority  *number
	Restarts  number `json:"restart_cnt"`
	Submitted number `json:"submit_time"`
	Started   number `json:"start_time"`
	Ended     number `json:"end_time"`
	Preempted number `json:"preempt_time"`
	Exit      exit   `json:"exit_code"`
	WorstStep exit   `json:"derived_exit_code"`
	// Switched is when the job was last suspended or resumed, and RanBefore the seconds that it had run by then.
	Switched  number `json:"suspend_time"`
	RanBefore number `json:"pre_sus_time"`

	Minutes       number `json:"time_limit"`
	CPUs          number
	NodeCount     number `json:"node_count"`
	MemoryPerNode number `json:"memory_per_node"`
	MemoryPerCPU  number `json:"memory_per_cpu"`
	Nodes         string
	Resources     resources `json:"job_resources"`
}

func (c *Client) job(r *jobRecord) Job {
	job := Job{
		ID: r.ID, User: r.User, Group: r.Group, Account: r.Account, Partition: r.Partition,
		Name: r.Name, Comment: r.Comment, Directory: r.Directory, Output: r.Output, Label: r.Label,
		Array: Array{int64(r.ArrayID), int64(r.ArrayIndex), r.ArrayWaiting},
		State: stateOf(r.State), Reason: reasonOf(r.Reason), Restarts: int(r.Restarts),
		Submitted: r.Submitted.time(), Started: r.Started.time(), Ended: r.Ended.time(), Preempted: r.Preempted.time(),
		ExitCode: r.Exit.code, Signal: r.Exit.signal, StepFailed: r.WorstStep != exit{},
		Minutes: int(r.Minutes), CPUs: int(r.CPUs), Nodes: int(r.NodeCount),
		MemoryPerNode: int64(r.MemoryPerNode), MemoryPerCPU: int64(r.MemoryPerCPU), Hosts: allocations(r.Nodes, r.Resources),
	}
	job.Held = job.State == Pending && r.Priority != nil && *r.Priority == 0
	job.OutOfMemory = r.State.has(string(OutOfMemory)) || r.Exit.signal == outOfMemory || r.WorstStep.signal == outOfMemory
	if r.Switched != 0 && r.Started != 0 {
		job.Paused = time.Duration(max(r.Switched-r.Started-r.RanBefore, 0)) * time.Second
		job.RanBefore = time.Duration(r.RanBefore) * time.Second
	}
	if job.User == "" {
		job.User = strconv.FormatUint(uint64(r.UID), 10)
		if user, err := c.users.ByUID(r.UID); err == nil {
			job.User = user.Name
		}
	}
	return job
}

var baseStates = []State{
	Pending, Running, Suspended, Completed, Cancelled, Failed, Timeout, NodeFail, Preempted, BootFail, Deadline,
	OutOfMemory,
}

// stateOf reduces a base state and its flags to one state.
func stateOf(words list) State {
	switch {
	case words.has(string(Completing), "STAGE_OUT"):
		return Completing
	case words.has(string(Configuring), "POWER_UP_NODE") && (len(words) == 1 || words.has(string(Running))):
		return Configuring
	}
	for _, base := range baseStates {
		if words.has(string(base)) {
			return base
		}
	}
	// v0.0.38 shows a flag in place of the base state. None of them means that the job has ended.
	if words.has("STOPPED", "SIGNALING", "RESIZING") {
		return Running
	}
	return Pending
}

func reasonOf(reason string) string {
	if reason == "None" {
		return ""
	}
	return reason
}

// resources holds the job's share of each host.
type resources map[string]Allocation

func (r *resources) UnmarshalJSON(data []byte) error {
	var value struct {
		// Up to v0.0.40 there are only the cores, and Nodes is a string.
		Allocated []struct {
			Name    string `json:"nodename"`
			Sockets map[string]struct{ Cores map[string]string }
		} `json:"allocated_nodes"`
		Nodes json.RawMessage
	}
	var nodes struct {
		Allocation []struct {
			Name string
			CPUs struct{ Count int }
		}
	}
	// The counts are a nicety: a form that is not known must not hide the states of all jobs.
	if json.Unmarshal(data, &value) != nil ||
		(bytes.HasPrefix(value.Nodes, []byte("{")) && json.Unmarshal(value.Nodes, &nodes) != nil) {
		return nil //nolint:nilerr // See above.
	}
	*r = resources{}
	for _, node := range value.Allocated {
		var share Allocation
		for _, socket := range node.Sockets {
			for _, status := range socket.Cores {
				if strings.HasPrefix(status, "allocated") {
					share.Cores++
				}
			}
		}
		(*r)[node.Name] = share
	}
	for _, node := range nodes.Allocation {
		(*r)[node.Name] = Allocation{CPUs: node.CPUs.Count}
	}
	return nil
}

func allocations(nodes string, shares resources) []Allocation {
	hosts, err := hostlist.Expand(nodes)
	if err != nil || nodes == "None assigned" {
		return nil
	}
	var all []Allocation
	for _, host := range hosts {
		all = append(all, Allocation{Host: host, CPUs: shares[host].CPUs, Cores: shares[host].Cores})
	}
	return all
}
