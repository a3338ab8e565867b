// Package history tests qhist, qrerun --failed, pbsgate usage and the file behind them, on the real server.
package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a cluster whose jobs leave qstat as soon as they have ended.
type site struct{ *testbed.Cluster }

func newSite(t *testing.T, o testbed.Options) site {
	o.Qmgr += "\nset server keep_completed = 0"
	return site{testbed.StartParallel(t, o)}
}

// finish submits a job, and returns its number, with the brackets of an array, once it has left qstat.
func (s site) finish(script string, options ...string) string {
	s.T.Helper()
	return s.awaitGone(s.Submit(script, options...))
}

func (s site) awaitGone(id string) string {
	s.T.Helper()
	s.Until("qstat '" + id + "' 2>&1 | grep -q Unknown")
	number, _, _ := strings.Cut(id, ".")
	return number
}

// list returns what qhist lists for the user, as "NAME OUTCOME" joined by commas.
func (s site) list(options string) string {
	s.T.Helper()
	return s.listAs(s.User, options)
}

func (s site) listAs(as testbed.Account, options string) string {
	s.T.Helper()
	var jobs []api.FinishedJob
	s.Check(json.Unmarshal([]byte(s.MustAs(as, "qhist --format json "+options)), &jobs))
	var entries []string
	for _, job := range jobs {
		entries = append(entries, fmt.Sprint(job.Name, " ", job.Ending))
	}
	return strings.Join(entries, ", ")
}

// endRecord is Torque's record of a job that waited ten minutes, and kept half of four cores and a GPU for two hours.
func endRecord(id, user, name string, end time.Time, status int) string {
	start := end.Unix() - 7200
	return fmt.Sprintf("%s;E;%s.old;user=%s group=staff account=lab jobname=%s queue=long ctime=%d etime=%[5]d start=%d "+
		"exec_host=c1/0-3 Resource_List.nodes=1:ppn=4:gpus=1 Resource_List.mem=8gb Resource_List.walltime=10:00:00 "+
		"end=%d Exit_status=%d resources_used.cput=04:00:00 resources_used.mem=1048576kb resources_used.walltime=02:00:00\n",
		end.Format("01/02/2006 15:04:05"), id, user, name, start-600, start, end.Unix(), status)
}
