package shellword

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	want := []string{"", "two words", "it's", `"$HOME" \`, "$(echo no)", "*", "a\nb", "\xff"}
	printed, err := exec.Command("/bin/sh", "-c", `printf '%s\0' `+Join(want...)).Output()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
