package gateway

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// backup1 was taken by the release of format 1, and must never be written anew. It holds these jobs:
//
//	0    ended with status 3
//	1    running
//	2[]  -t 1-6%2 with 2,000 bytes of arguments; 1 and 2 are running, and 4 and 5 held
//	3    -W depend=afterok:1,afterokarray:2[]
//	4    -h -l depend=afterok:1
//	5[]  -h -t 1-2%3000000000, which that release itself cannot load
const backup1 = "testdata/backup1.tar.gz"

// states returns a letter for each job.
func (r *rig) states(ids string) (letters string) {
	s := r.Query.State()
	for id := range strings.FieldsSeq(ids) {
		letters += string(s.StateOf(r.job(id)))
	}
	return letters
}

func TestFormat1GoesOnWithItsJobsRunning(t *testing.T) {
	dir := home.Dir(t.TempDir())
	must(t, exec.Command("tar", "-xzf", backup1, "-C", string(dir)).Run())
	// The first start upgrades, and the second reads what that wrote.
	r := openRig(t, dir.Database()).restarted()
	equal(t, "the states", "RRRHHHHHHH", r.states("1 2[1] 2[2] 2[3] 2[4] 2[5] 2[6] 3 4 5[1]"))
	equal(t, "the slot limit", 3_000_000_000, r.job("5[]").SlotLimit)
	equal(t, "a held element's arguments", strings.Repeat("x", 2000), r.job("2[4]").Arguments)

	for _, id := range []string{"1", "2[1]", "2[2]", "2[3]", "2[6]"} {
		r.report(id, succeeded)
	}
	equal(t, "the states while two elements are held", "HHH", r.states("2[4] 2[5] 3"))
	equal(t, "qrls", 0, r.act(api.Release, api.Action{Jobs: []string{"2[]"}, Range: "4-5"}))
	r.report("2[4]", succeeded)
	r.report("2[5]", succeeded)
	equal(t, "whether the backend has the child", true, r.job("3").IsOpen())
}

func TestBackupOfFormat1IsRestored(t *testing.T) {
	dir := home.Dir(t.TempDir())
	must(t, dir.Create())
	backup, err := os.Open(backup1)
	must(t, err)
	defer backup.Close()
	restored, err := store.Restore(backup, dir)
	must(t, err)
	equal(t, "the jobs held and running", [2]int{4, 3}, [2]int{restored.Held, restored.Running})
	r := openRig(t, dir.Database())
	equal(t, "the slot limit", 3_000_000_000, r.job("5[]").SlotLimit)
	equal(t, "the state", pbs.Held, r.job("5[2]").State())
}
