package gridengine

import (
	"encoding/json"
	"slices"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	wordsVersion = 1
	// omitted stands for the rest of a list that is too long to keep.
	omitted = "..."
)

// Words are those options of a job that its neutral attributes do not give back as they were written. They are kept
// with the job, for qstat to show and for qalter to change.
type Words struct {
	Version int `json:"version"`
	// Script is the script's path, or the program of -b y.
	Script api.Text `json:"script,omitempty"`
	Binary bool     `json:"binary,omitempty"`
	Hard   Requests `json:"hard,omitzero"`
	Soft   Requests `json:"soft,omitzero"`
	// PE and Slots are the values of -pe. GrantedPE is the name that PE stands for.
	PE        string `json:"pe,omitempty"`
	Slots     string `json:"slots,omitempty"`
	GrantedPE string `json:"granted_pe,omitempty"`

	Dir    api.Text `json:"dir,omitempty"`
	Stdin  api.Text `json:"stdin,omitempty"`
	Stdout api.Text `json:"stdout,omitempty"`
	Stderr api.Text `json:"stderr,omitempty"`
	Shell  api.Text `json:"shell,omitempty"`

	Reserve bool `json:"reserve,omitempty"`
	// Restart is the value of -r: "y", "n" or nothing.
	Restart string   `json:"restart,omitempty"`
	Binding string   `json:"binding,omitempty"`
	Context []string `json:"context,omitempty"`
	// Predecessors and TaskPredecessors are the lists of -hold_jid and -hold_jid_ad.
	Predecessors     []string `json:"hold_jid,omitempty"`
	TaskPredecessors []string `json:"hold_jid_ad,omitempty"`
}

// Requests are what -l and -q ask for.
type Requests struct {
	Resources []Resource `json:"l,omitempty"`
	Queues    []string   `json:"q,omitempty"`

	// queueOption is the last -q. queuesYield is set while the next one would replace the list.
	queueOption submit.Option
	queuesYield bool
}

// Resource is one entry of -l. Once it is checked it has its full name, and a time is in seconds.
type Resource struct {
	Name  string `json:"name"`
	Value string `json:"value"`

	// option is a -l with this entry alone, at the entry's place.
	option submit.Option
}

func (r Resource) String() string { return r.Name + "=" + r.Value }

// WordsOf returns a job's words. It returns false for a job of another dialect, or with words of a newer form.
func WordsOf(job api.Attributes) (Words, bool) {
	var w Words
	if job.Get(pbs.AttrDialect) != pbs.GridEngineDialect ||
		json.Unmarshal([]byte(job.Get(pbs.AttrDialectWords)), &w) != nil || w.Version != wordsVersion {
		return Words{}, false
	}
	return w, true
}

// encode keeps only the start of a long list of predecessors. The job's dependencies have them all.
func (w Words) encode() string {
	const mostKept = 500
	w.Version = wordsVersion
	for _, r := range []*Requests{&w.Hard, &w.Soft} {
		*r = Requests{Resources: r.Resources, Queues: r.Queues}
	}
	for _, list := range []*[]string{&w.Predecessors, &w.TaskPredecessors} {
		if len(*list) > mostKept {
			*list = slices.Concat((*list)[:mostKept], []string{omitted})
		}
	}
	encoded, _ := json.Marshal(w) // No field can fail.
	return string(encoded)
}
