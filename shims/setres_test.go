package shims

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func TestBookings(t *testing.T) {
	now := time.Date(2031, 3, 14, 12, 30, 15, 0, time.UTC)
	day := func(month time.Month, day, hour int) time.Time {
		return time.Date(2031, month, day, hour, 0, 0, 0, time.UTC)
	}
	for line, want := range map[string]booking{
		"ALL": {name: "SYSTEM", start: now, expression: "ALL"},
		"-s +1:00:00:00 -d 90 n1 n2": {name: "SYSTEM", start: now.Add(24 * time.Hour),
			end: now.Add(24*time.Hour + 90*time.Second), expression: "n1,n2"},
		"-s 13 -e 8:00:00_06/20/31 n1": {name: "SYSTEM", start: day(3, 14, 13), end: day(6, 20, 8), expression: "n1"},
		"-s _4 -e INFINITY -n fix n1":  {name: "fix", start: day(4, 14, 0), expression: "n1"},
		"-q long -g a:b -f x:y ALL": {name: "a", start: now, features: []string{"x", "y"}, expression: "ALL",
			admitted: []api.Change{{Name: "groups", Operator: "=", Value: "a,b"},
				{Name: "queues", Operator: "=", Value: "long"}}},
	} {
		got, err := parseBooking(strings.Fields(line), now)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if diff := cmp.Diff(want, *got, cmp.AllowUnexported(booking{}), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
	for line, cause := range map[string]string{
		"-d 60":             "name the nodes",
		"-s 8:00 ALL":       "has passed",
		"-s 8:00_04/31 ALL": "no such time",
		"-s 13:0:0:0 ALL":   "write HH",
		"-d soon ALL":       "write [[[DD:]",
		"-d 0 ALL":          "must end after",
		"-d 1 -e +1 ALL":    "conflicting",
		"-u : ALL":          "names nothing",
		"-f : ALL":          "names nothing",
		"-c physics ALL":    "-c is not supported",
	} {
		if _, err := parseBooking(strings.Fields(line), now); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want a refusal with %q", line, err, cause)
		}
	}
}

func TestChoosingHosts(t *testing.T) {
	for expression, want := range map[string]string{
		"n1":       "n1",
		"N1":       "n1 n10",
		"gpu,n2":   "n2 gpu1",
		"^n[12]$":  "n1 n2",
		"n1,n3":    `"n3" matches no node that can be reserved`,
		"n1,":      `"" is neither a node nor a regular expression`,
		"TASKS==3": "n2 n10 gpu1",
		"TASKS>=1": "n1 n2 n10 gpu1",
		"TASKS==5": "TASKS==5: a task is a whole node, and only 4 are in service and not reserved then",
		"TASKS<2":  `"TASKS<2" is not TASKS==COUNT or TASKS>=COUNT`,
	} {
		hosts := []string{"n1", "n2", "n10", "gpu1"}
		var err error
		if count, counted := strings.CutPrefix(expression, "TASKS"); counted {
			hosts, err = takeHosts(hosts, count, map[string]int64{"n1": 9, "n2": 5})
		} else {
			hosts, err = matchHosts(hosts, expression)
		}
		got := strings.Join(hosts, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}
