package group

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

func folderWithSeat(t *testing.T, edit *strings.Replacer) home.Dir {
	t.Helper()
	dir := home.Dir(t.TempDir())
	sample, err := os.ReadFile("testdata/seat1.json")
	if err == nil {
		err = dir.Create()
	}
	if err == nil {
		err = os.WriteFile(dir.Seat(), []byte(edit.Replace(string(sample))), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheStoredSeatOpens(t *testing.T) {
	got, err := LoadSeat(folderWithSeat(t, strings.NewReplacer()))
	want := &Seat{
		Version: 1, Name: "head2", Address: "head2:15010", Secret: []byte("a sample"), Seed: bytes.Repeat([]byte{7}, 32),
		Joined: true, Others: []string{"head:15010", "head3:15010"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("got %v, and (-want +got):\n%s", err, diff)
	}
}

func TestABadSeatIsRefusedWithAWayOut(t *testing.T) {
	for _, tt := range []struct{ name, old, new, want string }{
		{"newer", `"version": 1`, `"version": 2`, "has format 2, and this pbsgate reads up to 1"},
		{"without a key", `"key_seed"`, `"other"`, "a key is missing"},
		{"cut short", "}", "", "join this server again"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := LoadSeat(folderWithSeat(t, strings.NewReplacer(tt.old, tt.new)))
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}
