package accounting

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var noon = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.Local)

func TestValueCannotForgeAKeyOrARecord(t *testing.T) {
	got := Format(Ended, "1.h", []Field{{"jobname", "x user=root;\nE"}, {"account", ""}, {"queue", "q"}})
	testbed.Equal(t, "the record", "E;1.h;jobname=x_user=root__E queue=q", got)
}

func TestRecordsAreWrittenOnceWhereverAWriteWasCut(t *testing.T) {
	const earlier, batch = "03/04/2030 11:00:00;Q;1.h;\n", "03/04/2030 12:00:00;S;1.h;a=b\n03/04/2030 12:00:00;E;1.h;a=b\n"
	log := Log(t.TempDir())
	for cut := range len(batch) + 1 {
		testbed.Check(t, os.WriteFile(log.file(noon), []byte(earlier+batch[:cut]), 0o600))
		testbed.Check(t, log.Append([]Entry{{noon, "S;1.h;a=b"}, {noon, "E;1.h;a=b"}}, true))
		got, err := os.ReadFile(log.file(noon))
		if diff := cmp.Diff(earlier+batch, string(got)); diff != "" || err != nil {
			t.Fatalf("cut after %d bytes: %v (-want +got):\n%s", cut, err, diff)
		}
	}
}

func TestAppendAgainReplacesTheZerosThatAPowerCutLeft(t *testing.T) {
	entries := []Entry{{noon, "S;1.h;a=b"}, {noon, "E;1.h;a=b"}}
	stamp := noon.Format(stampLayout)
	earlier, batch := "\x00\x00"+stamp+";Q;1.h;\n", stamp+";S;1.h;a=b\n"+stamp+";E;1.h;a=b\n"
	log := Log(t.TempDir())
	for _, harm := range []struct{ from, to, size int }{{0, 9, 9}, {0, 60, 60}, {7, 40, 40}, {30, 45, 45}, {7, 40, 60}} {
		torn := []byte(batch[:harm.size])
		clear(torn[harm.from:harm.to])
		testbed.Check(t, os.WriteFile(log.file(noon), append([]byte(earlier), torn...), 0o600))
		testbed.Check(t, log.Append(entries, true))
		got, err := os.ReadFile(log.file(noon))
		testbed.Check(t, err)
		testbed.Equal(t, fmt.Sprintf("the log after %+v", harm), earlier+batch, string(got))
	}
}

func TestFindGivesAnArrayWithItsElementsOverTheDaysAsked(t *testing.T) {
	log := Log(t.TempDir())
	entries := []Entry{
		{noon.AddDate(0, 0, -2), "Q;1[].h;"},
		{noon.AddDate(0, 0, -1), "S;1[2].h;"},
		{noon, "D;1[].h;"},
		{noon, "Q;11[].h;"},
		{noon, "Q;1.h;"},
	}
	testbed.Check(t, log.Append(entries, false))
	got, err := log.Find(pbs.ID{Seq: 1, Index: pbs.WholeArray}, noon, 2)
	testbed.Check(t, err)
	testbed.Equal(t, "the records", entries[1:3], got)
}
