package jobenv

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// localScp stands in for scp, and takes any host to be this one.
const localScp = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
exec cp -- "${2#far:}" "${3#far:}"
`

func TestDeliveryLosesNothingThatIsThere(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	appended, far := Destination{Append: true}, Destination{Host: "far"}
	type files = map[string]string
	beside := files{"out": "old", "out.7.OU": "new"}
	for _, tt := range []struct {
		name     string
		delivery Delivery
		tries    int
		fails    bool
		want     files
	}{
		{"a stream replaces a file", Delivery{Size: 3}, 1, false, files{"out": "new"}},
		{"a rerun appends", Delivery{Size: 3, Destination: appended}, 1, false, files{"out": "oldnew"}},
		{"one that breaks off replaces nothing", Delivery{Size: 4}, 1, true, files{"out": "old"}},
		{"one that breaks off appends nothing", Delivery{Size: 4, Destination: appended}, 1, true, files{"out": "old"}},
		{"a late one replaces an older file", Delivery{Size: 3, Since: future}, 1, false, files{"out": "new"}},
		{"a late one goes beside a newer file", Delivery{Size: 3, Since: past}, 1, false, beside},
		{"a late one appends once", Delivery{Size: 3, Since: past, Destination: appended}, 2, false, files{"out": "oldnew"}},
		{"scp replaces a file", Delivery{Destination: far}, 1, false, files{"out": "new"}},
		{"a late scp goes beside any file", Delivery{Since: future, Destination: far}, 1, false, beside},
	} {
		t.Run(tt.name, func(t *testing.T) {
			spool, folder, d := t.TempDir(), t.TempDir(), tt.delivery
			d.File, d.Path, d.Unique, d.Umask = filepath.Join(spool, "7.OU"), filepath.Join(folder, "out"), "7.OU", 0o077
			write(t, d.File, "new")
			write(t, d.Path, "old")
			write(t, filepath.Join(spool, "scp"), localScp)
			for range tt.tries {
				argv := d.Command("")
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Stdin, cmd.Env = strings.NewReader("new"), []string{"PATH=" + spool + ":" + os.Getenv("PATH")}
				if said, err := cmd.CombinedOutput(); (err != nil) != tt.fails {
					t.Errorf("the delivery ended with %v: %s", err, said)
				}
			}
			got := files{}
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				text, _ := os.ReadFile(filepath.Join(folder, entry.Name()))
				got[entry.Name()] = string(text)
			}
			testbed.Equal(t, "the folder", tt.want, got)
		})
	}
}

func TestLateDeliveryRemovesWhatItsStreamLeftInAFolderThatHung(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{".7.OU", ".7.OU.123", ".7.ER", ".8.OU.123"} {
		write(t, filepath.Join(folder, name), "")
	}
	to := Destination{Path: filepath.Join(folder, "out"), Unique: "7.OU"}
	argv := Delivery{Destination: to, Size: 3, Since: time.Now()}.Command("")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader("new")
	testbed.Check(t, cmd.Run())
	left, err := fs.Glob(os.DirFS(folder), "*")
	testbed.Check(t, err)
	testbed.Equal(t, "the folder", []string{".7.ER", ".8.OU.123", "out"}, left)
}

func TestDeliveryThatBrokeOffIsUndoneThoughItIsHungUpOn(t *testing.T) {
	tools, folder := t.TempDir(), t.TempDir()
	for _, tool := range []string{"rm", "truncate"} {
		write(t, filepath.Join(tools, tool), "#!/bin/sh\nkill -HUP $$\nPATH=${PATH#*:} exec "+tool+` "$@"`)
	}
	out := filepath.Join(folder, "out")
	write(t, out, "old")
	for _, appends := range []bool{false, true} {
		argv := Delivery{Destination: Destination{Path: out, Unique: "7.OU", Append: appends}, Size: 4}.Command("")
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin, cmd.Env = strings.NewReader("new"), []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
		testbed.Equal(t, "whether the delivery failed", true, cmd.Run() != nil)
	}
	left, err := fs.Glob(os.DirFS(folder), "*")
	testbed.Check(t, err)
	testbed.Equal(t, "the folder", []string{"out"}, left)
	text, err := os.ReadFile(out)
	testbed.Check(t, err)
	testbed.Equal(t, "the file", "old", string(text))
}
