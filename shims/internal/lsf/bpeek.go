package lsf

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func bpeek(c *call, line commandLine) int {
	operands, ok := c.operands(line)
	if !ok {
		return statusFailed
	}
	if len(operands) > 1 {
		return c.Usagef("name one job")
	}
	l, unknown := c.chosen(line, operands, 0, slices.Concat(basicAttributes, moreAttributes))
	switch {
	case c.site.Err() != nil:
		return statusFailed
	case len(unknown) > 0:
		return c.complainf("Job <%v> is not found", unknown[0])
	case len(l.jobs) == 0:
		return c.complainf("No matching job found")
	case len(operands) > 0 && len(l.jobs) > 1:
		return c.complainf("Job <%v> is an array; name one element, as in '%d[1]'", operands[0], operands[0].number)
	}
	j := l.jobs[len(l.jobs)-1]
	if j.state().waits() {
		return c.complainf("Job <%s> : Not yet started.", j.label())
	}
	err := c.peek(j, "<< output from stdout >>\n", api.OutputQuery{Follow: line.has("-f")})
	if own := j.file(pbs.AttrErrorPath); err == nil && own != "" && own != j.file(pbs.AttrOutputPath) {
		err = c.peek(j, "\n<< output from stderr >>\n", api.OutputQuery{Stderr: true})
	}
	if refusal, refused := errors.AsType[*pbs.Error](err); refused {
		return c.complainf("Job <%s>: %s", j.label(), cmp.Or(refusal.Detail, explain(refusal)))
	} else if err != nil {
		return c.complainf("%s: cannot write the output: %v", c.Name, err)
	}
	return 0
}

func (c *call) peek(j job, title string, q api.OutputQuery) error {
	return c.Client.Output(c.Ctx, j.ID, q, func(piece api.OutputPiece) error {
		c.Printf("%s%s", title, piece.Data)
		title = ""
		return c.Stdout.Flush()
	})
}
