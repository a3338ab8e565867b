package shims

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func alteration(attribute, value string) api.Action {
	return api.Action{Settings: []api.Setting{{Name: attribute, Value: api.Text(value)}}}
}

func setspri(c *call) int {
	// A priority below zero is no option.
	words := slices.Clone(c.Args)
	isNegative := func(word string) bool { return len(word) > 1 && word[0] == '-' && word[1] >= '0' && word[1] <= '9' }
	if i := slices.IndexFunc(words, isNegative); i >= 0 && !slices.Contains(words, "--") {
		words = slices.Insert(words, i, "--")
	}
	given, err := parseGiven("r", words)
	if err != nil {
		return c.Usagef("%v", err)
	}
	if len(given.operands) < 2 {
		return c.Usagef("give a priority, then at least one job")
	}
	value, err := systemPriority(given.operands[0], given.has("r"))
	if err != nil {
		return c.Usagef("%v", err)
	}
	jobs, err := c.waitingJobs(given.operands[1:])
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	order := jobOrder{api.Alter, alteration(pbs.AttrSystemPriority, value), "job system priority adjusted"}
	order.action.Jobs = idsOf(jobs)
	return c.carryOut(&order)
}

// systemPriority spells the job's attribute, in which a sign marks points. The server checks the range.
func systemPriority(text string, relative bool) (string, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case err != nil:
		return "", fmt.Errorf("illegal priority %q: it must be a whole number", text)
	case relative && n != 0:
		return fmt.Sprintf("%+d", n), nil
	case n < 0:
		return "", fmt.Errorf("illegal priority %q: only a relative one, with -r, may be below 0", text)
	}
	return strconv.Itoa(n), nil
}
