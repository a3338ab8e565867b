package accounting

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

var noon = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.Local)

func TestValueCannotForgeAKeyOrARecord(t *testing.T) {
	got := Format(Ended, "1.h", []Field{{"jobname", "x user=root;\nE"}, {"account", ""}, {"queue", "q"}})
	if diff := cmp.Diff("E;1.h;jobname=x_user=root__E queue=q", got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRecordsAreWrittenOnceWhereverAWriteWasCut(t *testing.T) {
	const earlier, batch = "03/04/2030 11:00:00;Q;1.h;\n", "03/04/2030 12:00:00;S;1.h;a=b\n03/04/2030 12:00:00;E;1.h;a=b\n"
	log := Log(t.TempDir())
	for cut := range len(batch) + 1 {
		if err := os.WriteFile(log.file(noon), []byte(earlier+batch[:cut]), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := log.Append([]Entry{{noon, "S;1.h;a=b"}, {noon, "E;1.h;a=b"}}, true); err != nil {
			t.Fatal(err)
		}
		got, err := os.ReadFile(log.file(noon))
		if diff := cmp.Diff(earlier+batch, string(got)); diff != "" || err != nil {
			t.Fatalf("cut after %d bytes: %v (-want +got):\n%s", cut, err, diff)
		}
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
	if err := log.Append(entries, false); err != nil {
		t.Fatal(err)
	}
	got, err := log.Find(pbs.ID{Seq: 1, Index: pbs.WholeArray}, noon, 2)
	if diff := cmp.Diff(entries[1:3], got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
