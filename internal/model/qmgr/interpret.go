package qmgr

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

func (s *sentence) interpret(into *Statement, end lexer.Position) (err error) {
	into.Verb, err = verbOf(s.Command)
	if err != nil || into.Verb == Help {
		return err
	}
	switch {
	case into.Verb == Quit && s.Kind == nil:
		return nil
	case into.Verb == Quit:
		return errorAt(s.Kind.Pos, "unexpected %q after quit", s.Kind.Text)
	case s.Kind == nil:
		return errorAt(end, "%s needs a kind of object: server, queue, node, backend or reservation", into.Verb)
	}
	into.Kind, err = kindOf(*s.Kind)
	if err != nil {
		return err
	}
	names, attributes, err := s.split(into.Verb)
	if err != nil {
		return err
	}
	into.Names, err = namesOf(into.Kind, names)
	if err != nil {
		return err
	}
	into.Changes, err = changesOf(into.Verb, attributes)
	if err != nil {
		return err
	}
	switch {
	case (into.Verb == Set || into.Verb == Unset) && len(attributes) == 0:
		return errorAt(end, "%s needs an attribute", into.Verb)
	case (into.Verb == Create || into.Verb == Delete) && into.Kind == api.Server:
		return errorAt(s.Kind.Pos, "qmgr cannot %s a server", into.Verb)
	case into.Verb == Create && len(names) == 0:
		return errorAt(s.Kind.Pos, "create needs the name of the new %s", into.Kind)
	}
	return nil
}

// abbreviates lets a command or a kind be cut to any prefix.
func (w word) abbreviates(full string) bool { return strings.HasPrefix(full, strings.ToLower(w.Text)) }

func verbOf(w word) (Verb, error) {
	for _, verb := range []Verb{Active, Create, Delete, Set, Unset, List, Show, Help, Quit} {
		if w.abbreviates(string(verb)) {
			return verb, nil
		}
	}
	switch {
	case w.abbreviates("exit"):
		return Quit, nil
	case w.Text == "?":
		return Help, nil
	}
	return "", errorAt(w.Pos, "unknown command %q; use create, delete, set, unset, list, print, active, help or quit",
		w.Text)
}

func kindOf(w word) (api.Kind, error) {
	for _, kind := range api.Kinds {
		if w.abbreviates(string(kind) + "s") {
			return kind, nil
		}
	}
	return "", errorAt(w.Pos, "unknown kind of object %q; use %s", w.Text, api.KindNames)
}

// split tells the list of names from the list of attributes.
func (s *sentence) split(verb Verb) (names, attributes []item, err error) {
	lists := s.Lists
	if len(lists) > 0 {
		loneAttributes := len(lists) == 1 && (verb == Unset || verb == Set && len(lists[0].Items) == 1)
		if lists[0].Items[0].Operator == "" && !loneAttributes {
			names, lists = lists[0].Items, lists[1:]
		}
	}
	if len(lists) > 0 && verb != Delete && verb != Active {
		attributes, lists = lists[0].Items, lists[1:]
	}
	if len(lists) > 0 {
		extra := lists[0].Items[0].Name
		return nil, nil, errorAt(extra.Pos,
			"unexpected %q; commas go between names and between attributes, and = before a value", extra.Text)
	}
	return names, attributes, nil
}

func namesOf(kind api.Kind, items []item) ([]Name, error) {
	var names []Name
	for _, it := range items {
		if it.Operator != "" {
			return nil, errorAt(it.Name.Pos, "%q is in the list of names; a blank, not a comma, goes before the first attribute",
				it.Name.Text)
		}
		object, server, _ := strings.Cut(it.Name.Text, "@")
		if object == "" && server == "" {
			return nil, errorAt(it.Name.Pos, "@ needs the server's name after it")
		}
		if kind != api.Node || !strings.Contains(object, "[") {
			names = append(names, Name{object, server})
			continue
		}
		hosts, err := hostrange.Expand(object, hostrange.MaxHosts)
		if err != nil {
			return nil, errorAt(it.Name.Pos, "%v", err)
		}
		for _, host := range hosts {
			names = append(names, Name{host, server})
		}
		if len(names) > hostrange.MaxHosts {
			return nil, errorAt(it.Name.Pos, "the directive names too many hosts; the limit is %d", hostrange.MaxHosts)
		}
	}
	return names, nil
}

func changesOf(verb Verb, items []item) ([]api.Change, error) {
	var changes []api.Change
	for _, it := range items {
		change := api.Change{Name: it.Name.Text, Operator: it.Operator}
		switch wantsValue := verb == Set || verb == Create; {
		case wantsValue && it.Value == nil && len(changes) > 0 && it.Operator == "":
			return nil, errorAt(it.Name.Pos,
				"%q has no value; if it is part of the value before it, put that whole value in quotes", it.Name.Text)
		case wantsValue && it.Value == nil:
			return nil, errorAt(it.Name.Pos, "%q has no value; write %s = VALUE", it.Name.Text, it.Name.Text)
		case wantsValue:
			var err error
			change.Value, err = it.Value.text()
			if err != nil {
				return nil, err
			}
		case it.Operator != "":
			return nil, errorAt(it.Name.Pos, "%s takes the name %q without a value", verb, it.Name.Text)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// secondAssignment finds what would be another attribute if a comma came before it.
var secondAssignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[ \t]([\w.]+)[ \t]*[+-]?=`) })

func (v *value) text() (string, error) {
	switch {
	case v.Quoted != "":
		return strings.ReplaceAll(v.Quoted[1:len(v.Quoted)-1], "\\\n", ""), nil
	case v.Escaped != "":
		text, err := strconv.Unquote(v.Escaped[1:])
		if err != nil || !utf8.ValidString(text) {
			return "", errorAt(v.Pos, `%q has a bad escape; use \n, \t, \", \\ or \uXXXX`, v.Escaped)
		}
		return text, nil
	case strings.IndexAny(v.Bare, "\u201c\u201d\u201e\u2018\u2019") == 0:
		return "", errorAt(v.Pos, "%q starts with a typographic quote; type a plain one", v.Bare)
	case v.Bare[0] == '=':
		return "", errorAt(v.Pos, "unexpected second =; put the value in quotes if it starts with one")
	}
	if found := secondAssignment().FindStringSubmatch(v.Bare); found != nil {
		return "", errorAt(v.Pos, "put a comma before %q if it is an attribute, or the value %q in quotes", found[1], v.Bare)
	}
	return v.Bare, nil
}
