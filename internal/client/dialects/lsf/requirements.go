package lsf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	badRequirement = "Bad resource requirement syntax"
	// maxSections bounds the sections of all -R, and the items of one.
	maxSections = 200
)

// section is a part of -R, such as span[hosts=1].
type section struct {
	name, body string
	// option is a -R with this section alone.
	option submit.Option
}

var sectionStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(select|rusage|span|order|same|cu|affinity)\s*\[`)
})

// sectionsOf takes text outside any section for a select.
func sectionsOf(o submit.Option) (sections []section, err error) {
	add := func(name, body, written string) {
		own := submit.Option{Name: o.Name, Values: []string{strings.TrimSpace(written)}, Position: o.Position}
		if body = strings.TrimSpace(body); body != "" {
			sections = append(sections, section{name, body, own})
		}
	}
	rest := o.Value()
	if strings.Contains(rest, "{") {
		return nil, errors.New("compound and alternative requirements cannot be honoured; ask the same of every host")
	}
	for len(sections) <= maxSections {
		at := sectionStart().FindStringSubmatchIndex(rest)
		if at == nil {
			if strings.ContainsAny(rest, "[]") {
				return nil, errors.New("the sections are select, rusage, span, order, same, cu and affinity, as NAME[...]")
			}
			add("select", rest, rest)
			break
		}
		length := strings.IndexByte(rest[at[1]:], ']')
		if length < 0 {
			return nil, errors.New("a ] is missing")
		}
		// Old scripts put commas between sections.
		outside := strings.Trim(rest[:at[0]], ", ")
		add("select", outside, outside)
		add(rest[at[2]:at[3]], rest[at[1]:at[1]+length], rest[at[0]:at[1]+length+1])
		rest = rest[at[1]+length+1:]
	}
	return sections, nil
}

// readRequirements adds up all -R. A section on the command line replaces the script's of that name.
func (j *job) readRequirements(options []submit.Option) error {
	var all []section
	for _, o := range options {
		sections, err := sectionsOf(o)
		all = append(all, sections...)
		if len(all) > maxSections {
			err = fmt.Errorf("a job may have at most %d sections", maxSections)
		}
		if err != nil {
			return j.record(o, j.badSyntax(err))
		}
	}
	var written []string
	for _, s := range all {
		replaces := func(other section) bool { return other.name == s.name && other.option.Position.Line == 0 }
		var outcome *header.Outcome
		if s.option.Position.Line > 0 && slices.ContainsFunc(all, replaces) {
			outcome = new(header.Ignore("the command line's " + s.name + " takes its place"))
		} else {
			written = append(written, s.option.Value())
			outcome = j.readSection(s)
		}
		if outcome == nil {
			continue
		}
		if err := j.record(s.option, *outcome); err != nil {
			return err
		}
	}
	j.words.Requirements = api.Text(strings.Join(written, " "))
	return nil
}

func (j *job) badSyntax(why error) header.Outcome {
	j.phrase.Words = badRequirement
	return header.Refuse("%v", why)
}

// readSection returns nil for a section whose outcome is not yet known.
func (j *job) readSection(s section) *header.Outcome {
	switch s.name {
	case "select":
		conditions, err := conditionsOf(s.body)
		if err != nil {
			return new(j.badSyntax(err))
		}
		j.selections = append(j.selections, selection{s.option, conditions})
	case "rusage":
		if err := j.readUsage(s); err != nil {
			return new(j.badSyntax(err))
		}
	case "span":
		return new(j.readSpan(s))
	case "affinity":
		return new(j.readAffinity(s))
	case "order":
		return new(header.Ignore("the site's policy orders the hosts"))
	default:
		j.groupings = append(j.groupings, s)
	}
	return nil
}

func (j *job) readSpan(s section) header.Outcome {
	name, value, _ := strings.Cut(strings.Join(strings.Fields(s.body), ""), "=")
	count, err := header.Count(value)
	switch {
	case name == "hosts" && value == "1":
		j.rule = pbs.OneHost
		return header.Exact("all slots are on one host")
	case name == "hosts" && value == "-1":
		j.rule = ""
		return header.Exact("the slots may be on any hosts")
	case (name == "ptile" || name == "block") && err == nil:
		j.rule = strconv.Itoa(count)
		return header.Exact("each host has " + j.rule + " of the slots")
	case name == "stripe" && value == "":
		j.rule = pbs.RoundRobin
		return header.Exact("the slots are dealt out among the hosts")
	}
	return j.badSyntax(errors.New("write hosts=1, or ptile=N for the slots on each host"))
}

var affinityUnits = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(core|thread|socket|numa)\s*\(\s*(\d+)[^:*]*(?:\*\s*(\d+))?`)
})

// readAffinity heeds how many cores each task is to have, and not which.
func (j *job) readAffinity(s section) header.Outcome {
	parts := affinityUnits().FindStringSubmatch(s.body)
	if parts == nil {
		return header.Ignore("tasks are not bound to cores")
	}
	count, err := header.Count(parts[2])
	if times, timesErr := header.Count(parts[3]); timesErr == nil {
		count *= times
	}
	switch {
	case parts[1] == "socket" || parts[1] == "numa" || err != nil || count > pbs.MaxSlots:
		return header.Refuse("only a number of cores can be given to a task; write core(N)")
	case count == 1:
		return header.Ignore("each task has a core, but is not bound to it")
	}
	j.coresEach = count
	return header.Approximate("each task counts as %d slots, and is not bound to them", count)
}

// readUsage reads items such as mem=4GB/task, with colons or commas between them.
func (j *job) readUsage(s section) error {
	items := strings.FieldsFunc(s.body, func(r rune) bool { return r == ':' || r == ',' })
	switch {
	case strings.Contains(s.body, "||"):
		return errors.New("a choice between resources cannot be honoured; name one")
	case len(items) > maxSections:
		return fmt.Errorf("rusage may name at most %d resources", maxSections)
	}
	for _, item := range items {
		name, value, _ := strings.Cut(strings.Join(strings.Fields(item), ""), "=")
		own := s.option
		if len(items) > 1 {
			own.Values = []string{"rusage[" + strings.TrimSpace(item) + "]"}
		}
		figure, err := parseFigure(own, value)
		if name == "" || value == "" || err != nil && name != "duration" {
			return fmt.Errorf("%.40q is not NAME=AMOUNT", item)
		}
		j.usages = slices.DeleteFunc(j.usages, func(u usage) bool { return u.name == name })
		j.usages = append(j.usages, usage{name, figure})
	}
	return nil
}
