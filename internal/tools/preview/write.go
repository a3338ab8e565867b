package preview

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/translate"
)

// WriteText writes the preview for people.
func (p *Preview) WriteText(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "Dialect\n  %s\n", p.Dialect)
	written := map[string]bool{}
	for i, job := range p.jobs() {
		if len(p.Later) > 0 {
			fmt.Fprintf(&out, "\nJob %d of %d\n", i+1, len(p.Later)+1)
		}
		job.writeJob(&out, written)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (p *Preview) jobs() []*Preview { return append([]*Preview{p}, p.Later...) }

// writeJob leaves out the findings that were written for an earlier job.
func (p *Preview) writeJob(out io.Writer, written map[string]bool) {
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintln(out, title)
			for _, line := range lines {
				fmt.Fprintln(out, " ", text.Printable(line))
			}
		}
	}
	section("Request", p.RequestLines())
	section("Slurm", p.SlurmLines())
	var lines []string
	for _, f := range p.Findings {
		if !written[f.String()] {
			lines = append(lines, f.String())
		}
	}
	for _, line := range lines {
		written[line] = true
	}
	section("Findings", lines)
}

// WriteProblems writes a line for each finding that is not exact.
func (p *Preview) WriteProblems(w io.Writer) {
	written := map[string]bool{}
	for _, job := range p.jobs() {
		for _, f := range job.Findings {
			if line := text.Printable(f.String()); f.Level != translate.Exact && !written[line] {
				fmt.Fprintln(w, "pbsgate:", line)
				written[line] = true
			}
		}
	}
}

// SlurmLines gives the options that Slurm is asked for, with a line for each part of the job.
func (p *Preview) SlurmLines() []string {
	if !p.Accepted {
		return nil
	}
	job := p.Slurm
	lines := []string{strings.Join(job.Options(), " ")}
	separator := ""
	for _, part := range job.Parts {
		lines = append(lines, separator+strings.Join(part.Options(), " "))
		separator = ": "
	}
	return lines
}

// RequestLines says in words what the job asks for.
func (p *Preview) RequestLines() []string {
	r := p.Request
	if r == nil {
		return nil
	}
	var lines []string
	for _, g := range r.Groups {
		lines = append(lines, groupLine(g))
	}
	for _, entry := range [][2]string{
		{"all on one host", yes(r.Pack)}, {"hosts to itself", yes(r.Exclusive)},
		{"allowed hosts", strings.Join(r.Hosts, ", ")}, {"excluded hosts", strings.Join(r.ExcludedHosts, ", ")},
		{"walltime", span(r.Walltime)}, {"CPU time", span(r.CPUTime)}, {"CPU time per process", span(r.ProcessCPUTime)},
		{"memory in all", size(r.Memory)}, {"memory per process", size(r.ProcessMemory)},
		{"virtual memory in all", size(r.VirtualMemory)}, {"virtual memory per process", size(r.ProcessVirtualMemory)},
		{"largest file", size(r.FileSize)}, {"prologue", r.Prologue}, {"epilogue", r.Epilogue},
	} {
		if entry[1] != "" {
			lines = append(lines, entry[0]+": "+entry[1])
		}
	}
	return lines
}

func groupLine(g translate.Group) string {
	unit := "chunk"
	if g.Spread {
		unit = "node"
	}
	line := text.Count(g.Count, unit) + " of " + text.Count(g.Cores, "core")
	if g.WholeHost {
		line = text.Count(g.Count, "whole node")
	} else if g.Ranks != g.Cores {
		line += ", " + text.Count(g.Ranks, "rank")
	}
	if g.GPUs > 0 {
		line += ", " + text.Count(g.GPUs, "GPU")
	}
	if g.Memory > 0 {
		line += ", " + size(g.Memory)
	}
	if g.Host != "" {
		line += ", on " + g.Host
	}
	if len(g.Features) > 0 {
		line += ", with " + strings.Join(g.Features, " and ")
	}
	return line
}

func yes(on bool) string {
	if on {
		return "yes"
	}
	return ""
}

func span(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return translate.FormatTime(d)
}

// size uses the largest of Torque's units that leaves a whole number.
func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	units := []string{"b", "kb", "mb", "gb", "tb", "pb"}
	for len(units) > 1 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return strconv.FormatInt(bytes, 10) + units[0]
}
