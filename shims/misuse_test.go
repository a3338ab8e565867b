package shims

import "testing"

func TestMisuse(t *testing.T) {
	for _, c := range commands() {
		name := c.name
		got := Misuse(name, []string{"-%", "1"})
		if isChecked := name != "qsub" && name != "msub"; (got != "") != isChecked {
			t.Errorf("%s -%%: %q", name, got)
		}
		if got := Misuse(name, []string{"--version"}); got != "" {
			t.Errorf("%s --version: %q", name, got)
		}
	}
	for _, line := range [][]string{
		{"qdel", "-b", "3600", "1"}, {"qterm", "-t", "quick"}, {"qmgr", "-c", "print server"}, {"pbsnodes", "-o", "n1"},
		{"tracejob", "-p", t.TempDir(), "1"}, {"pbsdsh", "-u", "ls", "-%"}, {"qalter", "-N", "a", "1"},
	} {
		if got := Misuse(line[0], line[1:]); got != "" {
			t.Errorf("%q: %q", line, got)
		}
	}
}
