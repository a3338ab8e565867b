package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// ParseNodesFile reads Torque's nodes file: on each line a name, then properties and NAME=value attributes.
// The findings are for attributes that have no effect here. An error names the file and the line.
func ParseNodesFile(file string, content []byte) ([]*Node, []translate.Finding, error) {
	c := &Config{}
	var findings []translate.Finding
	var carried []string
	lines := strings.Split(string(text.Clean(content)), "\n")
	for i, line := range lines {
		start, continues := strings.CutSuffix(strings.TrimSpace(line), `\`)
		carried = append(carried, start)
		if continues && i+1 < len(lines) {
			continue
		}
		words, err := nodeWords(strings.Join(carried, " "))
		carried = nil
		var found []translate.Finding
		if err == nil && len(words) > 0 {
			c, found, err = c.Apply(nodeDirective(words), Owner, 0)
		}
		if err != nil {
			if hint := pbs.AsError(err).Hint; hint != "" {
				err = errors.New(err.Error() + ": " + hint)
			}
			return nil, nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
		for _, f := range found {
			f.Position = translate.Position{File: file, Line: i + 1, Column: 1}
			findings = append(findings, f)
		}
	}
	return c.Nodes, findings, nil
}

// nodeWords splits at blanks, except in quotes and around "=", and stops at a comment.
func nodeWords(line string) ([]string, error) {
	var words []string
	quoted, inWord := false, false
	for _, r := range line {
		switch {
		case r == '"':
			quoted = !quoted
		case !quoted && r == '#':
			return words, nil
		case !quoted && strings.TrimSpace(string(r)) == "":
			inWord = inWord && strings.HasSuffix(words[len(words)-1], "=")
		case inWord || (r == '=' && len(words) > 0):
			words[len(words)-1] += string(r)
			inWord = true
		default:
			words, inWord = append(words, string(r)), true
		}
	}
	if quoted {
		return nil, fmt.Errorf("a quote is not closed in %q", strings.TrimSpace(line))
	}
	return words, nil
}

func nodeDirective(words []string) *api.Directive {
	d := &api.Directive{Command: api.Create, Kind: api.Node, Name: strings.TrimSuffix(words[0], ":ts")}
	for _, w := range words[1:] {
		change := api.Change{Name: AttrProperties, Operator: "+=", Value: w}
		if name, value, assigns := strings.Cut(w, "="); assigns {
			change = api.Change{Name: name, Operator: "=", Value: value}
		}
		d.Changes = append(d.Changes, change)
	}
	return d
}
