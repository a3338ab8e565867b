package shims

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

const maxHostFileBytes = 4 << 20

// momQuestion is one -q, or with no name one -d.
type momQuestion struct {
	name  string
	level int
}

func momctl(c *call) int {
	given, questions, err := parseMomctl(c.Args)
	if err != nil {
		return c.Usagef("%v", err)
	}
	if err := c.Ctx.Err(); err != nil {
		// [Misuse] must not open the file of -f.
		return c.FailWith(statusFailed, err)
	}
	hosts, err := momHosts(given)
	if err != nil {
		c.Errorf("%v", err)
		return statusFailed
	}
	hosts, status := c.withNodesOfProperties(hosts)
	answered := 0
	for _, host := range hosts {
		diagnosis, err := c.Client.Diagnosis(c.Ctx, host)
		if err != nil {
			status = c.FailWith(statusFailed, err)
			if isOutage(err) {
				break
			}
			continue
		}
		answered++
		for _, q := range questions {
			if q.name == "" {
				view.MomDiagnosis(c.Stdout, diagnosis, q.level)
			} else {
				view.MomAnswer(c.Stdout, host, q.name, diagnosis)
			}
		}
	}
	if given.has("v") {
		c.Printf("Node Summary:  %d Successful  %d Failed\n", answered, len(hosts)-answered)
	}
	return status
}

func parseMomctl(args []string) (given givenOptions, questions []momQuestion, err error) {
	given, err = parseOptionsOnly("c:Cd:f:h:lp:q:r:sv", args)
	if err = cmp.Or(err, given.needValues("dfhq"), given.atMostOne("fh")); err != nil {
		return given, nil, err
	}
	for _, option := range given.options {
		if instead := insteadOfMomOption(option.Letter); instead != "" {
			return given, nil, fmt.Errorf("-%c is not supported; %s", option.Letter, instead)
		}
		if option.Letter != 'd' && option.Letter != 'q' {
			continue
		}
		question, err := parseMomQuestion(option.Letter, strings.ToLower(strings.TrimSpace(option.Value)))
		if err != nil {
			return given, nil, err
		}
		questions = append(questions, question)
	}
	if len(questions) == 0 {
		return given, nil, errors.New("no command specified; give -d or -q")
	}
	return given, questions, nil
}

func insteadOfMomOption(letter byte) string {
	return map[byte]string{
		'c': "qdel -p purges a job, and its node then kills what is left of it",
		'C': "a node reports each change at once, and SIGHUP makes it check its health",
		'l': "lscpu on the node shows its layout",
		'p': "a node's daemon has no port, and is asked through the server",
		'r': "edit mom_priv/config on the node, and run systemctl reload pbsgate-node there",
		's': "run systemctl stop pbsgate-node on the node",
	}[letter]
}

func parseMomQuestion(letter byte, value string) (momQuestion, error) {
	level, diagnoses := value, letter == 'd'
	if !diagnoses {
		level, diagnoses = strings.CutPrefix(value, "diag")
	}
	switch {
	case diagnoses && level == "":
		return momQuestion{}, nil
	case diagnoses && len(level) == 1 && '0' <= level[0] && level[0] <= '9':
		return momQuestion{level: int(level[0] - '0')}, nil
	case diagnoses:
		return momQuestion{}, fmt.Errorf("illegal -%c value %q: the levels are 0 to 9", letter, value)
	case strings.Contains(value, "="):
		return momQuestion{}, fmt.Errorf("-q sets nothing; %s", insteadOfMomOption('r'))
	case value == "clearmsg":
		return momQuestion{}, errors.New("a node's message goes when its health check passes, or else with pbsnodes -c")
	case !slices.Contains(view.MomQueries(), value):
		return momQuestion{}, fmt.Errorf("illegal -q value %q: the queries are %s", value,
			strings.Join(view.MomQueries(), ", "))
	}
	return momQuestion{name: value}, nil
}

// momHosts returns the names and properties of -h or -f.
func momHosts(given givenOptions) ([]string, error) {
	source, list := "-h", strings.Join(given.values('h'), ",")
	if given.has("f") {
		source = given.value('f')
		file, err := os.Open(source)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxHostFileBytes+1))
		if err != nil {
			return nil, err
		}
		if len(content) > maxHostFileBytes {
			return nil, fmt.Errorf("%s is longer than %d MiB", source, maxHostFileBytes>>20)
		}
		list = string(text.Clean(content))
	} else if list == "" {
		return []string{"localhost"}, nil
	}
	var hosts []string
	for i, line := range strings.Split(list, "\n") {
		line, _, _ = strings.Cut(line, "#")
		more, err := expandHosts(strings.Fields(strings.ReplaceAll(line, ", ", ",")))
		if len(hosts)+len(more) > hostrange.MaxHosts {
			err = fmt.Errorf("there are too many hosts; the limit is %d", hostrange.MaxHosts)
		}
		if err != nil && given.has("f") {
			return nil, fmt.Errorf("%s:%d: %w", source, i+1, err)
		} else if err != nil {
			return nil, err
		}
		hosts = append(hosts, more...)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s names no host", source)
	}
	return hosts, nil
}

// withNodesOfProperties puts the native nodes that have it in place of each ":property".
func (c *call) withNodesOfProperties(names []string) (hosts []string, status int) {
	for _, name := range names {
		if !strings.HasPrefix(name, ":") {
			hosts = append(hosts, name)
			continue
		}
		list, err := c.Client.Objects(c.Ctx, api.Node)
		if err != nil {
			return nil, c.FailWith(statusFailed, err)
		}
		nodes, failed := c.pickNodes(slices.DeleteFunc(list.Objects, isForeignNode), []string{name})
		status = cmp.Or(status, failed)
		for _, node := range nodes {
			if inAnyState(node, "down") {
				fmt.Fprintf(c.Stderr, "%12s:   skipping down node\n", node.Name)
			} else {
				hosts = append(hosts, node.Name)
			}
		}
	}
	return hosts, status
}
