package conformance

import (
	"cmp"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

// expectation is what each step of a case should print, or why that is not known.
type expectation struct {
	outputs []string
	lacking string
}

// ownExpectation is what the case itself says.
func (c *testCase) ownExpectation() expectation {
	if !c.expectsOutput() {
		return expectation{lacking: "expects no output, so it needs a recording (--against)"}
	}
	var e expectation
	for _, s := range c.steps {
		e.outputs = append(e.outputs, s.Output)
	}
	return e
}

// asExpectation holds other clusters to what this one did.
func (o observation) asExpectation() expectation {
	switch {
	case o.Stalled:
		return expectation{lacking: "not recorded: it ran out of time"}
	case o.Outputs == nil:
		return expectation{lacking: "not recorded: " + cmp.Or(o.Skipped, o.Error)}
	}
	return expectation{outputs: o.Outputs}
}

// judge compares the steps that both sides reached. The side that ended first says so in its last one.
func (c *testCase) judge(want expectation, seen observation) report.Result {
	r := report.Result{
		ID: c.ID, Shows: c.shows, Authority: string(c.authority), Verdict: report.Passed, Seconds: seen.Seconds,
	}
	for i := range min(len(want.outputs), len(seen.Outputs)) {
		if want.outputs[i] != seen.Outputs[i] {
			r.Verdict = report.Failed
			r.Differences = append(r.Differences, report.Difference{
				Line: c.steps[i].Line, Commands: c.steps[i].Commands, Diff: report.Diff(want.outputs[i], seen.Outputs[i]),
			})
		}
	}
	if skip := cmp.Or(seen.Skipped, want.lacking); skip != "" {
		r.Verdict, r.Reason = report.Skipped, skip
	}
	if seen.Error != "" {
		r.Verdict, r.Reason = report.Broken, seen.Error
	}
	return r
}
