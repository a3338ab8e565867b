package operation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestRestoreRunsNoJobTwiceAndReusesNoNumber(t *testing.T) {
	s := newSite(t)
	running := s.Submit(testbed.Gated("running", 0), "-l", "nodes=2:ppn=4")
	s.Await("R", running)
	waiting, array := s.Submit(testbed.Gated("waiting", 0)), s.Submit(testbed.Gated("array", 0), "-t", "1-2")
	s.Expect(s.RunManager("pbsgate backup saved && stat -c 'mode %a' saved"), 0, "mode 600")
	s.Must("touch running.go waiting.go array.go")
	s.Await("C", running, waiting, array, s.Submit("true"))

	s.Manage("pbsnodes -o -N 'bad disk' n2")
	s.Expect(s.RunManager("pbsgate restore --force saved"), 1, "stop the server first")
	s.Expect(s.RunManager("pbsgate down && pbsgate restore saved"), 1, "--force")
	s.Expect(s.RunManager("pbsgate restore --force saved"), 0, "had not ended: 2.", "stay offline: n2.")
	aside, _ := filepath.Glob(filepath.Join(s.State.Private(), "before-restore-*", "server.db"))
	s.Equal("databases kept aside", 1, len(aside))
	s.Up()
	s.AwaitExit(running, "-4")
	s.Expect(s.Run("pbsnodes -ln offline"), 0, "n2", "bad disk")
	s.Await("H", waiting, strings.Replace(array, "[]", "[1]", 1), strings.Replace(array, "[]", "[2]", 1))
	s.Expect(s.Run("qstat -f1 "+waiting), 0, "it may have run since the backup")
	fresh := s.Submit("true")
	s.Equal("digits in the next job number", 7, strings.Index(fresh, "."))
	s.Await("C", fresh)
	s.Equal("runs", "run\nrun\nrun\nrun", s.Must("cat *.runs"))
	s.Must(shellword.Join("qrls", waiting, array))
	s.Await("C", waiting, array)
	s.Equal("the comment after qrls", false, strings.Contains(s.Must("qstat -f1 "+waiting), "Held after"))
	s.Equal("runs after qrls", "7", s.Must("cat *.runs | wc -l"))
}

func TestRestoreIntoAnEmptyFolderFollowsARunningJob(t *testing.T) {
	s := newSite(t)
	id := s.Submit(testbed.Gated("a", 5))
	s.Await("R", id)
	s.Qmgr("set queue batch max_running = 7")
	s.Manage(`echo 'QSUBSLEEP 0' >"$PBSGATE_HOME/torque.cfg" && pbsgate backup saved`)
	s.KillServer()
	for _, lost := range []string{s.State.Private(), s.State.Layout(), s.State.ClientConfig()} {
		s.Check(os.RemoveAll(lost))
	}
	s.Expect(s.RunManager(`pbsgate restore saved && cat "$PBSGATE_HOME/torque.cfg"`), 0, "QSUBSLEEP 0",
		"Offline marks made since cannot be kept")
	s.Up()
	s.Write("a.go", "")
	s.AwaitExit(id, "5")
	s.Expect(s.Run("qmgr -c 'list queue batch'"), 0, "max_running = 7")
	testbed.Eventually(t, "each accounting record once", func() bool {
		return s.RunManager(`cut -d';' -f2 "$PBSGATE_HOME"/server_priv/accounting/*`).Stdout == "Q\nS\nE\n"
	})
}

func TestRestoreRefusesABadArchiveAndChangesNothing(t *testing.T) {
	s := newSite(t)
	s.Manage("pbsgate backup saved && pbsgate down && mkdir parts && tar -xzf saved -C parts")
	const state = `cd "$PBSGATE_HOME"; find server_priv -type f -exec cksum {} +`
	before := s.RunManager(state)
	for _, tt := range []struct{ make, want string }{
		{"echo some other text >bad", "not a backup"},
		{"head -c -4 saved >bad", "damaged"},
		{"tar -czf bad -C parts pbsgate-backup.json", "no database"},
		{"touch parts/other && tar -czf bad -C parts pbsgate-backup.json other", `holds "other"`},
		{"yes | head -c 65536 >parts/server_priv/server.db; tar -czf bad -C parts pbsgate-backup.json server_priv/server.db",
			"damaged"},
		{`echo '{"version": 99}' >parts/pbsgate-backup.json && tar -czf bad -C parts pbsgate-backup.json`,
			"run the newer pbsgate"},
	} {
		s.Expect(s.RunManager(tt.make+" && pbsgate restore --force bad"), 1, tt.want)
		s.Equal("the state folder", before, s.RunManager(state))
	}
}
