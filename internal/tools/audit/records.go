package audit

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// request is a queue and a resource list that recorded jobs share. It has the place of the first of them.
type request struct {
	file     string
	line     int
	findings []Finding
}

// batch is the recorded jobs of one user that have the same name and request.
type batch struct {
	batchKey
	jobs      int
	coreHours float64
}

type batchKey struct {
	user, name string
	request    *request
}

// records is what the accounting logs hold.
type records struct {
	Logs
	requests map[string]*request
	byKey    map[batchKey]*batch
	batches  []*batch
}

func (in *inputs) readLogs(ctx context.Context, site *Site, progress *Progress) *records {
	r := &records{requests: map[string]*request{}, byKey: map[batchKey]*batch{}}
	var history accounting.History
	for _, path := range in.logs {
		isLog := false
		// The only errors are that ctx has ended, which Run reports, and that the file has gone.
		err := logfile.Walk(ctx, []string{path}, func(p logfile.Problem) {
			if isLog {
				r.reject(p)
			}
		}, func(f *logfile.File) error {
			isLog = accounting.Recognize(f.Head)
			if isLog {
				r.Files++
				for job := range history.Jobs(f) {
					r.add(site, job)
					progress.jobs.Add(1)
				}
			}
			return nil
		})
		if err != nil {
			in.pass(path, passedUnreadable)
		} else if !isLog {
			in.pass(path, passedBinary)
		}
	}
	return r
}

func (r *records) reject(p logfile.Problem) {
	r.BadLines++
	if len(r.FirstBadLines) < maxExamples {
		r.FirstBadLines = append(r.FirstBadLines, p)
	}
}

func (r *records) add(site *Site, job *accounting.Job) {
	asked := job.Asked()
	text := job.Queue
	for _, resource := range asked {
		text += " " + resource.Name + "=" + resource.Value
	}
	rated := r.requests[text]
	if rated == nil {
		rated = &request{file: job.File, line: job.Line, findings: site.rateRecord(job.Queue, asked)}
		r.requests[strings.Clone(text)] = rated
	}
	key := batchKey{job.User, job.Name, rated}
	if job.ID.IsElement() {
		key.name = strings.TrimSuffix(key.name, "-"+strconv.FormatInt(job.ID.Index, 10))
	}
	b := r.byKey[key]
	if b == nil {
		b = &batch{batchKey: batchKey{strings.Clone(key.user), strings.Clone(key.name), rated}}
		r.byKey[b.batchKey], r.batches = b, append(r.batches, b)
	}
	b.jobs++
	b.coreHours += float64(max(job.Cores, 1)) * job.End.Sub(job.Start).Hours()
	day := job.End.UTC().Format(time.DateOnly)
	r.From, r.To = min(cmp.Or(r.From, day), day), max(r.To, day)
}

// rateRecord returns what is not exact about a recorded request.
func (s *Site) rateRecord(queue string, asked []translate.Resource) []Finding {
	job := &submit.Job{Submission: api.Submission{Script: "true"}}
	set := func(name, value string) {
		job.Submission.Settings = append(job.Submission.Settings, api.Setting{Name: name, Value: api.Text(value)})
	}
	set(pbs.AttrQueue, queue)
	var tasks []string
	for _, r := range asked {
		switch r.Name {
		case translate.Tasks:
			tasks = append(tasks, r.Name, r.Value)
			job.Written.Lists = append(job.Written.Lists, r)
		case translate.Extensions:
			set(pbs.AttrExtensions, r.Value)
			job.Written.Lists = append(job.Written.Lists, r)
		default:
			set(pbs.ResourcePrefix+r.Name, r.Value)
		}
	}
	if tasks != nil {
		set(pbs.AttrTasks, strings.Join(tasks, " "))
	}
	a := s.admit(job, routed)
	var findings []Finding
	for _, f := range a.refusals {
		findings = append(findings, f.quoting(nil))
	}
	if a.accepted != nil {
		for _, f := range a.accepted.Findings {
			findings = append(findings, fromTranslate(f))
		}
	}
	return findings
}
