package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func mustParse(t *testing.T, body string) *testCase {
	t.Helper()
	cases, err := parseArea("area.txtar", []byte("-- case --\n# extension: Something.\n"+body), false)
	testbed.Check(t, err)
	return cases[0]
}

func TestParseSplitsASessionIntoSteps(t *testing.T) {
	want := &testCase{
		source: source{ID: "area/case", Line: 2},
		shows:  "Something.", authority: ownExtension,
		needs: needs{nodes: 2, features: []feature{manager}, programs: []string{"script"}},
		steps: []step{{4, "a\nb\n", "one\n\n"}, {9, "c\n", ""}},
	}
	got := mustParse(t, "# needs: nodes=2 manager terminal\na\nb\n> one\n>\n\nc\n")
	got.Text = ""
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(testCase{}, needs{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestParseRefusesBadCases(t *testing.T) {
	const good = "-- a --\n# torque: Shown.\necho 1\n> 1\n"
	for _, tt := range []struct{ name, in, want string }{
		{"no authority", "-- b --\n# hearsay: Shown.\ntrue\n",
			`the first line must be "# AUTHORITY: what it shows", with torque, openpbs, gridengine, manual or extension`},
		{"an unknown need", "-- b --\n# torque: Shown.\n# needs: nodes=x\n", `unknown need "nodes=x"`},
		{"no expectation", "-- b --\n# torque: Shown.\ntrue\n", "the case expects no output, so it could hardly fail"},
		{"configuring a cluster in use", "-- b --\n# torque: Shown.\n# needs: manager\nconfigure x\n> 1\n",
			`"configure" calls for the need "throwaway"`},
		{"writing to the home folder", "-- b --\n# torque: Shown.\necho >~/.profile\n> 1\n",
			`">~/" calls for the need "throwaway"`},
	} {
		_, err := parseArea("x.txtar", []byte(good+tt.in), false)
		testbed.Equal(t, tt.name, "x.txtar:5: b: "+tt.want, fmt.Sprint(err))
	}
}

func TestVerdicts(t *testing.T) {
	s := startSite(t, testbed.Options{}, time.Minute, false)
	for _, tt := range []struct {
		name, body string
		want       report.Verdict
		detail     string
	}{
		{"equal output passes", "X=abc; echo 'abc ab abc  |'\n> {{X}} {{X:2}} {{X:5}}|\n", report.Passed, ""},
		{"a placeholder has the value of its own step", "X=1; echo 1\n> {{X}}\nX=2; echo 2\n> {{X}}\n", report.Passed, ""},
		{"other output fails, at its line", "echo 1\n> 1\necho wrong\n> right\n", report.Failed,
			"line 5:\n    echo wrong\n(-expected +printed)\n-right\n+wrong\n"},
		{"a trailing space fails", "echo '1 '\n> 1\n", report.Failed, "+1 (end of line)\n"},
		{"stderr fails", "echo 1; echo noise >&2\n> 1\n", report.Failed, "noise"},
		{"output after the last expectation fails", "echo 1\n> 1\necho more\n", report.Failed, "more"},
		{"an early exit fails", "echo 1; exit\n> 1\n", report.Failed, "the case ended here"},
		{"an empty placeholder matches nothing", "echo\n> {{UNSET}}\n", report.Failed, "{{UNSET}}"},
		{"a refused job fails", "held -q nosuch j.sh; echo 1\n> 1\n", report.Failed, "no job from: qsub"},
		{"a job in the wrong state fails", "held j.sh; qdel $J; await R $J; echo 1\n> 1\n", report.Failed,
			"ended before it reached R"},
		{"a missing command is not a refusal", "refused no-such-command\n> refused\n", report.Failed, "not found"},
		{"too few nodes skip", "# needs: nodes=3 cores=2\necho\n> 1\n", report.Skipped, "needs 3 node(s) of 2 core(s)"},
		{"too few cores skip", "# needs: cores=5\necho\n> 1\n", report.Skipped, "needs 1 node(s) of 5 core(s)"},
		{"a cluster in use skips", "# needs: throwaway\necho\n> 1\n", report.Skipped, "needs a throwaway cluster"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := s.run(t.Context(), mustParse(t, tt.body))
			if got.Verdict != tt.want || !strings.Contains(got.Explain(), tt.detail) {
				t.Errorf("got %+v; want %s with %q", got, tt.want, tt.detail)
			}
		})
	}
	s.timeout = 100 * time.Millisecond
	got := s.run(t.Context(), mustParse(t, "sleep 600; echo 1\n> 1\n"))
	if got.Verdict != report.Failed || !strings.Contains(got.Explain(), "stopped after 100ms") {
		t.Errorf("a case that hangs gave %+v; want a failure that names the limit", got)
	}
}
