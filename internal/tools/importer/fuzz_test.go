package importer

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// Whatever maui.cfg and the nodes file hold, the import is a script that qmgr reads, and its report stays comments.
func FuzzImport(f *testing.F) {
	for _, seed := range [][2]string{
		{"FSPOLICY DEDICATEDPS\nFSDEPTH 7\nFSINTERVAL 1:00:00:00\nFSDECAY 0.8\nFSWEIGHT 10\n" +
			"FSUSERWEIGHT=2\nUSERCFG[DEFAULT] FSTARGET=20+ MAXJOB=2,4\n", "n1 np=2 ib"},
		{"BACKFILLPOLICY FIRSTFIT\nRESERVATIONDEPTH[0] 3\nCLASSCFG[q] PRIORITY=5 \\\n MAXJOB=1\n" +
			"QUEUETIMEWEIGHT 1e3\nCREDWEIGHT 1\nCLASSWEIGHT 2\n", "n[1-2] \\\n gpus=1"},
		{"ADMIN1 root ana\nNODECFG[n1] GRES=a:2,b\nNODECFG[GLOBAL] GRES=\"c:1\"\n" +
			"NODEALLOCATIONPOLICY MINRESOURCE\n#INCLUDE x\n", "n1 note=\"a;b\""},
		{"SRCFG[r] HOSTLIST=n[1-2] TASKCOUNT=3 RESOURCES=PROCS:1 USERLIST=a- PERIOD=WEEK WSTARTTIME=MON:1:00:00\n" +
			"CLASSCFG[q] MAXPROC[USER:a]=1,2 QDEF=x HOSTLIST=^n MAX.WCLIMIT=60\nQOSCFG[x] MEMBERULIST=a", "n[1-2] np=2"},
		{"FSPOLICY DEDICATEDPS\nUSERCFG[\xec] FSTARGET=0\n", "n1"},
	} {
		f.Add(seed[0], seed[1])
	}
	dir := f.TempDir() + "/"
	sources := &Sources{
		paths: map[Kind][]string{Dump: {dir + "dump"}, Scheduler: {dir + "maui.cfg"}, Nodes: {dir + "nodes"}},
	}
	f.Fuzz(func(t *testing.T, maui, nodes string) {
		for name, text := range (files{
			"dump": "create queue q\nset queue q queue_type = Execution\n", "maui.cfg": maui, "nodes": nodes,
		}) {
			testbed.Check(t, os.WriteFile(dir+name, []byte(text), 0o600))
		}
		result, err := Import(t.Context(), Options{Sources: sources})
		if err != nil {
			if !strings.Contains(err.Error(), "maui.cfg") && !strings.Contains(err.Error(), "nodes") {
				t.Errorf("%q names no file", err)
			}
			return
		}
		for _, line := range result.Report {
			if strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("the report has the line %q", line)
			}
		}
		for s, err := range qmgr.Parse(result.Script) {
			if err != nil || s.Kind == api.Backend ||
				!strings.HasPrefix(s.Text, "set ") && !strings.HasPrefix(s.Text, "create ") {
				t.Errorf("the script has %q (%v)", s.Text, err)
			}
		}
	})
}
