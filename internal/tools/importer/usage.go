package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// batchBytes is well within the server's limit on a request.
	batchBytes = 24 << 20
	// batchCount is fixed, so that a load replaces every batch of an earlier one however long that was.
	batchCount = 32
	// maxLogProblems keeps a damaged log from burying the other findings.
	maxLogProblems = 100
)

func (f *findings) readLogs(
	ctx context.Context, paths []string, take func(*accounting.Job),
) (accounting.Totals, error) {
	var history accounting.History
	problems := 0
	report := func(p logfile.Problem) {
		problems++
		if problems <= maxLogProblems {
			f.note(place{p.File, p.Line}, translate.Refused, "accounting log", p.Cause)
		}
	}
	err := logfile.Walk(ctx, paths, report, func(file *logfile.File) error {
		if accounting.Recognize(file.Head) {
			for job := range history.Jobs(file) {
				take(job)
			}
		} else if strings.TrimSpace(file.Head) != "" {
			file.Reject(0, errors.New("it holds no accounting record"))
		}
		return nil
	})
	if problems > maxLogProblems {
		f.note(place{}, translate.Refused, "accounting log",
			fmt.Sprintf("%d more lines or files cannot be read", problems-maxLogProblems))
	}
	return history.Totals(), err
}

// Usage is the past use in accounting logs. The zero value is none.
type Usage struct {
	Runs []api.PastRun
	// TooOld counts the jobs that ended before the longest time that fair share looks back.
	TooOld int
	// Findings has a line for each thing that is left out.
	Findings []string
}

// ReadUsage reads logs, folders of logs, or the logs in copies of Torque's home.
func ReadUsage(ctx context.Context, paths []string, now time.Time) (*Usage, error) {
	logs, err := logsAt(paths)
	if err != nil {
		return nil, err
	}
	var f findings
	u := &Usage{}
	totals, err := f.readLogs(ctx, logs, func(job *accounting.Job) {
		switch at := (place{job.File, job.Line}); {
		case !job.End.After(now.Add(-fairshare.MaxWindow)):
			u.TooOld++
		case job.End.After(now.Add(fairshare.Grain)):
			f.note(at, translate.Ignored, "end record", "the job ends in the future; check this host's clock")
		case job.Cores < 1 || job.Cores > api.MaxPastRunCores:
			f.note(at, translate.Ignored, "end record", "it does not say how many cores the job had")
		default:
			u.Runs = append(u.Runs, pastRunOf(job))
		}
	})
	if err != nil {
		return nil, err
	}
	if totals.Unfinished > 0 {
		f.note(place{}, translate.Ignored, fmt.Sprintf("jobs without an end record (%d)", totals.Unfinished),
			"load the logs again once they have ended")
	}
	if totals.Reruns > 0 {
		f.note(place{}, translate.Ignored, fmt.Sprintf("runs broken off for a rerun (%d)", totals.Reruns),
			"only a job's last run counts")
	}
	u.Findings = f.text()
	if len(u.Runs)+u.TooOld == 0 {
		problem := "there is no finished job to count in " + commentText(strings.Join(paths, ", "))
		return nil, errors.New(strings.Join(append(u.Findings, problem), "\n"))
	}
	return u, nil
}

// pastRunOf keeps no line of the log in memory.
func pastRunOf(job *accounting.Job) api.PastRun {
	run := api.PastRun{
		User: strings.Clone(job.User), Group: strings.Clone(job.Group), Account: strings.Clone(job.Account),
		Queue: strings.Clone(job.Queue), QOS: strings.Clone(job.AskedQOS()),
		Cores: job.Cores, Start: job.Start.Unix(), End: job.End.Unix(),
	}
	// A request that qsub would refuse is charged for the cores that it held.
	if request, _, err := translate.Parse(job.Asked(), translate.Torque); err == nil {
		demand := quota.DemandOf(&request)
		run.GPUs, run.Memory = int(demand[quota.GPUs]), demand[quota.Memory]
	}
	return run
}

// logsAt narrows a folder that holds more than logs down to them.
func logsAt(paths []string) (logs []string, err error) {
	for _, path := range paths {
		found := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			byName, byContent, err := survey(path)
			if err != nil {
				return nil, err
			}
			if len(byName[Accounting]) > 0 {
				found = byName[Accounting]
			} else if len(byName) > 0 || len(byContent) > 1 {
				found = byContent[Accounting]
			}
		}
		logs = append(logs, found...)
	}
	return logs, nil
}

// Batches returns the requests that make u the whole of a source's use, whatever was loaded under that name before.
func (u *Usage) Batches(source string) ([]api.PastUse, error) { return u.batches(source, batchBytes) }

func (u *Usage) batches(source string, limit int) ([]api.PastUse, error) {
	batches, rest := make([]api.PastUse, batchCount), u.Runs
	for i := range batches {
		size := 0
		n := slices.IndexFunc(rest, func(r api.PastRun) bool {
			encoded, _ := json.Marshal(r) // Strings and integers cannot fail.
			size += len(encoded) + len(",")
			return size > limit
		})
		if n < 0 {
			n = len(rest)
		}
		batches[i] = api.PastUse{Source: fmt.Sprintf("%s/%d", source, i+1), Runs: append([]api.PastRun{}, rest[:n]...)}
		rest = rest[n:]
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d jobs are too many for one source; load a part of the logs under each --source",
			len(u.Runs))
	}
	return batches, nil
}
