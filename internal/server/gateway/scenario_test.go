package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// TestScenarios plays the files in testdata/scenarios. A line that starts with "==" names a scenario and begins it on
// a new rig. Each further line is a command of [rig.play], which must succeed unless "=>" gives what it answers.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/scenarios/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scenarios:", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		for _, scenario := range strings.Split("\n"+string(content), "\n== ")[1:] {
			lines := strings.Split(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+lines[0], func(t *testing.T) {
				r := newRig(t)
				for _, line := range lines[1:] {
					r.playLine(line)
				}
			})
		}
	}
}

func (r *rig) playLine(line string) {
	command, want, answers := strings.Cut(line, "=>")
	words := strings.Fields(command)
	if len(words) == 0 || words[0] == "#" {
		return
	}
	got, err := r.play(words[0], words[1:])
	if err != nil {
		got = fmt.Sprint("refused ", int(pbs.AsError(err).Code))
	}
	if (answers && got != strings.TrimSpace(want)) || (!answers && err != nil) {
		r.t.Fatalf("%s\ngot %s (%v)", line, got, err)
	}
	r.drain()
}

// reports are what a scenario's backend can say of the jobs that a line names.
var reports = map[string]backends.Status{
	"run":         {Phase: backends.Running, Started: noon},
	"succeed":     succeeded,
	"exit3":       {Phase: backends.Ended, Started: noon, ExitStatus: 3},
	"interrupt":   {Phase: backends.Ended, Started: noon, Interrupted: true},
	"cannotstart": {Phase: backends.Failed},
}

// play carries out one command. Its words are job ids, and settings as NAME=VALUE.
func (r *rig) play(command string, words []string) (answer string, err error) {
	rest := strings.Join(words, " ")
	switch command {
	case "qmgr":
		return "", r.qmgr(rest)
	case "queue":
		return "", r.qmgr("create queue " + rest + ", enabled=True, started=True")
	case "submit", "submitagain":
		submission := &api.Submission{Script: "true", Settings: settings(rest)}
		if command == "submitagain" {
			submission.Key = "the same"
		}
		submitted, err := r.Submit(r.owner, submission)
		return cmp.Or(submitted, &api.Submitted{}).ID, err
	case "wait":
		d, err := time.ParseDuration(rest)
		r.clock.Store(new(r.opts.Now().Add(d)))
		return "", err
	case "restart":
		r.restarted()
	case "becomeuser":
		r.owner.IsOwner = false
	case "show":
		return r.show(words[0], words[1:]), nil
	case "list":
		return r.list(rest)
	case "counts":
		return fmt.Sprint(r.Query.JobCounts()), nil
	default:
		status, isReport := reports[command]
		if !isReport {
			return "", r.playAction(api.Verb(command), words)
		}
		for _, id := range words {
			r.report(id, status)
		}
	}
	return "", nil
}

func (r *rig) playAction(verb api.Verb, words []string) error {
	var a api.Action
	for _, word := range words {
		switch name, value, isSetting := strings.Cut(word, "="); {
		case !isSetting:
			a.Jobs = append(a.Jobs, word)
		case name == "queue":
			a.Queue = value
		case name == "range":
			a.Range = value
		case name == "purge":
			a.Purge = true
		default:
			a.Settings = append(a.Settings, settings(word)...)
		}
	}
	if code := r.act(verb, a); code != 0 {
		return pbs.Refuse(code)
	}
	return nil
}

// show returns an attribute of each job as qstat shows it, or "-". It also knows "waited", as a backend is told it, and
// "handed", for whether a backend has the job.
func (r *rig) show(attribute string, ids []string) string {
	values := make([]string, len(ids))
	for i, id := range ids {
		switch job := r.job(id); {
		case job == nil:
			values[i] = "gone"
		case attribute == "handed":
			values[i] = strconv.FormatBool(job.IsOpen())
		case attribute == "waited":
			spec, _, err := r.siteOf(r.Query.State()).Spec(job, pbs.Terms{})
			must(r.t, err)
			values[i] = r.opts.Now().Sub(spec.Since).String()
		default:
			feed, err := r.Query.Jobs(r.t.Context(), r.owner, api.JobQuery{ID: id, Attributes: []string{attribute}})
			must(r.t, err)
			for shown, err := range feed.Jobs {
				must(r.t, err)
				values[i] = cmp.Or(shown.Attributes.Get(attribute), "-")
			}
		}
	}
	return strings.Join(values, " ")
}

// list returns the ids that a query, written as JSON, lists.
func (r *rig) list(text string) (string, error) {
	var q api.JobQuery
	must(r.t, json.Unmarshal([]byte(text), &q))
	feed, err := r.Query.Jobs(r.t.Context(), r.owner, q)
	if err != nil {
		return "", err
	}
	var ids []string
	for job, err := range feed.Jobs {
		must(r.t, err)
		ids = append(ids, job.ID)
	}
	return strings.Join(ids, " "), nil
}
