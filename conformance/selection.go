package conformance

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

// selection is the flags that choose cases.
type selection struct {
	Authority  []authority `enum:"torque,manual,openpbs,gridengine,extension,site" placeholder:"LIST" help:"${authority}"`
	Site       string      `placeholder:"DIR" help:"${site}"`
	RunScripts bool        `help:"${runscripts}"`
}

// choose returns the cases that the flags and filters leave. Recordings stand in for the built-in cases.
func (s *selection) choose(filters []string, recordings ...*recording) (cases []*testCase, err error) {
	if len(recordings) == 0 {
		cases, err = builtinCases()
		if err != nil {
			return nil, err
		}
	}
	for _, r := range recordings {
		cases = union(cases, r.cases)
	}
	if s.Site != "" {
		local, err := localCases(s.Site, s.RunScripts, func(path, why string) {
			fmt.Fprint(os.Stderr, report.Visible(fmt.Sprintf("pbsgate: passing over %s: %s\n", path, why)))
		})
		if err != nil {
			return nil, err
		}
		cases = union(local, cases)
	} else if s.RunScripts && len(recordings) == 0 {
		return nil, errors.New("--run-scripts needs --site, or a recording that holds scripts")
	}
	return s.filter(cases, filters)
}

func (s *selection) filter(cases []*testCase, filters []string) ([]*testCase, error) {
	for _, filter := range filters {
		if !slices.ContainsFunc(cases, func(c *testCase) bool { return c.matches(filter) }) {
			return nil, fmt.Errorf(
				"no case matches %q; give an area, AREA/NAME or a pattern such as '*/*hold*', as in: pbsgate conformance list",
				filter)
		}
	}
	cases = slices.DeleteFunc(cases, func(c *testCase) bool {
		return len(filters) > 0 && !slices.ContainsFunc(filters, c.matches) ||
			len(s.Authority) > 0 && !slices.Contains(s.Authority, c.authority)
	})
	if len(cases) == 0 {
		return nil, errors.New("no case matches both the filters and --authority")
	}
	return cases, nil
}

// matches reports whether filter is a shell pattern for the case's id, or for a part of it that ends before a slash.
func (c *testCase) matches(filter string) bool {
	filter = strings.TrimSuffix(filter, "/")
	for id := c.ID; id != "." && id != "/"; id = path.Dir(id) {
		// A malformed pattern can still be an id.
		if matched, _ := path.Match(filter, id); matched || filter == id {
			return true
		}
	}
	return false
}

// union appends the cases whose ids are new.
func union(cases, more []*testCase) []*testCase {
	for _, c := range more {
		if !slices.ContainsFunc(cases, func(earlier *testCase) bool { return earlier.ID == c.ID }) {
			cases = append(cases, c)
		}
	}
	return cases
}

// leftOut says why a case is not held against a system that never claimed to pass it, or returns "".
func (s *selection) leftOut(c *testCase, at *site) string {
	if at.pbsgate || at.gridEngine || len(s.Authority) > 0 || c.Local || c.authority == observedOnTorque {
		return ""
	}
	return fmt.Sprintf("not Torque's behaviour, and the target is not pbsgate (--authority %s)", c.authority)
}
