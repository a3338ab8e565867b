package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

type runCommand struct {
	Filters    []string   `arg:"" optional:"" name:"filter" help:"An area, AREA/NAME, or a pattern such as '*/*hold*'."`
	Queue      string     `short:"q" help:"Send every job to this queue."`
	Comparison comparison `embed:""`
}

func (r *runCommand) Run(ctx context.Context) error {
	return r.Comparison.run(ctx, nil, []string{r.Queue}, r.Filters)
}

type compareCommand struct {
	Recordings []string   `arg:"" optional:"" name:"recording" help:"${recordings}"`
	Queues     []string   `name:"queue" short:"q" help:"A queue to run the cases on. May be repeated."`
	Filters    []string   `name:"filter" sep:"none" help:"An area, AREA/NAME, or a pattern. May be repeated."`
	Comparison comparison `embed:""`
}

func (c *compareCommand) Run(ctx context.Context) error {
	if len(c.Recordings)+len(c.Queues) == 0 {
		return errors.New("name recordings, or queues with --queue")
	}
	return c.Comparison.run(ctx, c.Recordings, c.Queues, c.Filters)
}

// comparison judges recordings and queues. A run is the comparison of one queue.
type comparison struct {
	Against string `placeholder:"RECORDING" help:"Take the cases from a recording, and expect what it holds."`
	Suite   suite  `embed:""`
	Output  output `embed:""`

	baseline *recording   // nil without Against
	columns  []*recording // those so far
	several  bool         // there will be more than one column
}

func (c *comparison) run(ctx context.Context, paths, queues, filters []string) error {
	c.several = len(paths)+len(queues) > 1
	cases, err := c.load(paths, filters)
	err = cmp.Or(err, c.Output.check())
	if err != nil {
		return err
	}
	// Every queue is checked before the first long run.
	sites := make([]*site, len(queues))
	for i, queue := range queues {
		sites[i], err = c.Suite.open(ctx, queue)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	for _, at := range sites {
		c.columns = append(c.columns, c.Suite.record(ctx, at, cases,
			func(tc *testCase) string { return c.skip(tc, at) },
			func(tc *testCase, seen observation) string { return string(tc.judge(c.expected(tc), seen).Verdict) }))
	}
	r := c.report(cases)
	return cmp.Or(c.Output.write(r), ctx.Err(), verdict(r))
}

func (c *comparison) load(paths, filters []string) (cases []*testCase, err error) {
	for _, path := range paths {
		r, err := loadRecording(path)
		if err != nil {
			return nil, err
		}
		c.columns = append(c.columns, r)
	}
	if c.Against == "" {
		return c.Suite.Selection.choose(filters, c.columns...)
	}
	c.baseline, err = loadRecording(c.Against)
	if err != nil {
		return nil, err
	}
	return c.Suite.Selection.choose(filters, c.baseline)
}

// skip says why a case is not worth its jobs, or returns "".
func (c *comparison) skip(tc *testCase, at *site) string {
	switch {
	case c.baseline != nil:
		return c.expected(tc).lacking
	case c.several:
		return c.Suite.Selection.leftOut(tc, at)
	}
	return cmp.Or(c.Suite.Selection.leftOut(tc, at), c.expected(tc).lacking)
}

// expected holds a case that has no expectation of its own to the first of several targets that ran it.
func (c *comparison) expected(tc *testCase) expectation {
	if c.baseline != nil {
		return c.baseline.find(tc).asExpectation()
	}
	own := tc.ownExpectation()
	if own.lacking != "" && c.several {
		for _, column := range c.columns {
			if first := column.find(tc).asExpectation(); first.lacking == "" {
				return first
			}
		}
	}
	return own
}

func (c *comparison) report(cases []*testCase) *report.Report {
	r := &report.Report{}
	if c.baseline != nil {
		r.Against = &c.baseline.Cluster
	}
	for _, column := range c.columns {
		t := report.Target{Cluster: column.Cluster}
		for _, tc := range cases {
			t.Results = append(t.Results, tc.judge(c.expected(tc), column.find(tc)))
		}
		r.Targets = append(r.Targets, t)
	}
	return r
}

func verdict(r *report.Report) (err error) {
	for _, t := range r.Targets {
		switch totals := report.Count(t.Results); totals.Ran() {
		case 0:
			return fmt.Errorf("no case could run on %s", t.Name)
		case totals.Passed:
		default:
			err = errFailed
		}
	}
	return err
}
