package shims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

func showq(c *call) int {
	// The answer is never a cached one, which is all that Moab's --blocking asks.
	words := slices.DeleteFunc(slices.Clone(c.Args), func(word string) bool { return word == "--blocking" })
	short, xml := withoutXMLOption(words)
	given, err := parseOptionsOnly("bcinru:vw:", short)
	if err != nil {
		return c.Usagef("%v", err)
	}
	query, err := lineQueryOf(given)
	if err != nil {
		return c.Usagef("%v", err)
	}
	query.Foreign = true
	line, err := c.Client.Line(c.Ctx, query)
	if err != nil {
		return c.Fail(err)
	}
	tables := view.Showq{Names: given.has("n"), Verbose: given.has("v")}
	switch {
	case xml:
		view.LineXML(c.Stdout, line, query.Sections)
	case !given.has("ribc"):
		tables.Overview(c.Stdout, line)
	default:
		for i, section := range query.Sections {
			if i > 0 {
				c.Printf("\n")
			}
			tables.Section(c.Stdout, line, section)
		}
	}
	return 0
}

func lineQueryOf(given givenOptions) (query api.LineQuery, err error) {
	sections := map[rune]api.Section{'r': api.Active, 'i': api.Idle, 'b': api.Blocked, 'c': api.Completed}
	for _, letter := range cmp.Or(given.among("ribc"), "rib") {
		query.Sections = append(query.Sections, sections[letter])
	}
	constraints := given.list('w')
	for _, user := range given.values('u') {
		constraints = append(constraints, "user="+user)
	}
	fields := map[string]*string{
		"user":    &query.User,
		"group":   &query.Group,
		"class":   &query.Queue,
		"qos":     &query.QOS,
		"acct":    &query.Account,
		"account": &query.Account,
	}
	for _, constraint := range constraints {
		name, value, _ := strings.Cut(constraint, "=")
		switch field := fields[strings.ToLower(name)]; {
		case field == nil || value == "":
			return query, fmt.Errorf("illegal constraint %q: write user=, group=, class=, qos= or acct=, and a name", constraint)
		case strings.Contains(value, ",") || (*field != "" && *field != value):
			return query, fmt.Errorf("illegal constraint %q: only one %s can be named", constraint, name)
		default:
			*field = value
		}
	}
	return query, given.needValues("w")
}
