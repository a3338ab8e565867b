package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/translate"
)

// Report is all that a simulation found. Its JSON form is an output of the command.
type Report struct {
	Version int    `json:"version"`
	Source  string `json:"source"`
	// Jobs counts the trace's finished jobs, with those that can never fit.
	Jobs    int     `json:"jobs"`
	Cluster Cluster `json:"cluster"`
	// PolicyFrom says where the policy came from.
	PolicyFrom string `json:"policy_source"`

	// Policy is the result of the site's policy, and FirstCome that of strict order of arrival under the same limits,
	// fences and reservations. Recorded is nil if the trace has no waits.
	Policy    Result  `json:"policy"`
	FirstCome Result  `json:"first_come"`
	Recorded  *Result `json:"recorded,omitempty"`

	NeverFit Listing `json:"never_fit"`
	// Unread is the lines and files that were passed over, and Findings what the configuration's readers had to say.
	Unread   Listing `json:"unread"`
	Findings Listing `json:"findings"`
	Notes    []Note  `json:"notes,omitempty"`
}

const (
	reportVersion = 1
	mostListed    = 1000
)

// Listing counts things and names the first thousand.
type Listing struct {
	Count int               `json:"count"`
	First []logfile.Problem `json:"first,omitempty"`
}

func (l *Listing) add(p logfile.Problem) {
	l.Count++
	if len(l.First) < mostListed {
		l.First = append(l.First, p)
	}
}

// explain returns an error that lists the entries before the problem that they lead to.
func (l *Listing) explain(problem string) error {
	return errors.New(strings.Join(append(l.lines(), problem), "\n"))
}

func (l *Listing) addFinding(file string, line int, f translate.Finding) {
	l.add(logfile.Problem{File: file, Line: line, Cause: f.Subject + ": " + f.Reason})
}

// Note counts the cases of one way in which the replay departs from the trace.
type Note struct {
	What  string `json:"what"`
	Count int    `json:"count"`
}

type tally []Note

func (t *tally) add(count int, what string) {
	if i := slices.IndexFunc(*t, func(n Note) bool { return n.What == what }); i >= 0 {
		(*t)[i].Count += count
	} else if count > 0 {
		*t = append(*t, Note{what, count})
	}
}

// Progress may be read while [Load] and [Run] work.
type Progress struct{ read, started, toStart atomic.Int64 }

func (p *Progress) String() string {
	if all := p.toStart.Load(); all > 0 {
		return fmt.Sprintf("replaying: %d%%", 100*p.started.Load()/all)
	}
	return fmt.Sprintf("reading: %d jobs", p.read.Load())
}

// Run replays the trace twice, side by side: under the site's policy and in strict order of arrival.
func Run(ctx context.Context, t *Trace, site *Site, progress *Progress) (*Report, error) {
	cluster, err := site.cluster(t)
	if err != nil {
		return nil, err
	}
	w, err := newWorkload(ctx, t, site, &cluster)
	if err != nil {
		return nil, err
	}
	if len(w.tasks) == 0 {
		return nil, w.unfit.explain("no job fits the cluster: " + text.Printable(cluster.describe()))
	}
	r := &Report{
		Version: reportVersion, Source: t.source, Jobs: len(t.jobs), Cluster: cluster, PolicyFrom: site.policyFrom(),
		Recorded: recorded(w.tasks), NeverFit: w.unfit, Unread: t.problems, Findings: site.findings, Notes: w.notes,
	}
	var replays sync.WaitGroup
	start := func(result *Result, policy backends.Policy, share fairshare.Policy) {
		progress.toStart.Add(int64(len(w.tasks)))
		replays.Go(func() {
			if outcomes, err := w.replay(ctx, policy, share, progress); err == nil {
				*result = measure(w.tasks, outcomes, cluster.Cores)
			}
		})
	}
	start(&r.Policy, w.policy, site.config.FairShare())
	start(&r.FirstCome, inOrder(&w.policy), fairshare.Policy{})
	replays.Wait()
	return r, ctx.Err()
}
