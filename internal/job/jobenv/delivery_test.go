package jobenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// localScp stands in for scp, and takes any host to be this one.
const localScp = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
exec cp -- "${2#far:}" "${3#far:}"
`

func TestLateDeliveryThatIsRepeatedAppendsOnce(t *testing.T) {
	d := Delivery{Size: 3, File: filepath.Join(t.TempDir(), "7.OU"), Since: time.Now().Add(-time.Hour)}
	d.Path, d.Append, d.Umask = filepath.Join(t.TempDir(), "out"), true, 0o077
	write(t, d.File, "new")
	write(t, d.Path, "old")
	for range 2 {
		argv := d.Command("")
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin = strings.NewReader("new")
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("the delivery ended with %v: %s", err, said)
		}
	}
	if got, err := os.ReadFile(d.Path); string(got) != "oldnew" {
		t.Errorf("the file has %q, %v; want oldnew", got, err)
	}
}

func TestDeliveryLosesNothingThatIsThere(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, tt := range []struct {
		name     string
		delivery Delivery
		fails    bool
		want     map[string]string
	}{
		{"a stream replaces a file", Delivery{Size: 3}, false, map[string]string{"out": "new"}},
		{"a rerun appends", Delivery{Size: 3, Destination: Destination{Append: true}}, false, map[string]string{"out": "oldnew"}},
		{"one that breaks off replaces nothing", Delivery{Size: 4}, true, map[string]string{"out": "old"}},
		{"one that breaks off appends nothing", Delivery{Size: 4, Destination: Destination{Append: true}}, true, map[string]string{"out": "old"}},
		{"a late one replaces an older file", Delivery{Size: 3, Since: future}, false, map[string]string{"out": "new"}},
		{"a late one goes beside a newer file", Delivery{Size: 3, Since: past}, false, map[string]string{"out": "old", "out.7.OU": "new"}},
		{"scp replaces a file", Delivery{Destination: Destination{Host: "far"}}, false, map[string]string{"out": "new"}},
		{"a late scp goes beside any file", Delivery{Since: future, Destination: Destination{Host: "far"}}, false, map[string]string{"out": "old", "out.7.OU": "new"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			spool, folder, d := t.TempDir(), t.TempDir(), tt.delivery
			d.File, d.Path, d.Unique, d.Umask = filepath.Join(spool, "7.OU"), filepath.Join(folder, "out"), "7.OU", 0o077
			write(t, d.File, "new")
			write(t, d.Path, "old")
			if err := os.WriteFile(filepath.Join(spool, "scp"), []byte(localScp), 0o700); err != nil {
				t.Fatal(err)
			}
			argv := d.Command("")
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Stdin, cmd.Env = strings.NewReader("new"), []string{"PATH=" + spool + ":" + os.Getenv("PATH")}
			if said, err := cmd.CombinedOutput(); (err != nil) != tt.fails {
				t.Errorf("the delivery ended with %v: %s", err, said)
			}
			got := map[string]string{}
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				text, _ := os.ReadFile(filepath.Join(folder, entry.Name()))
				got[entry.Name()] = string(text)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("the folder (-want +got):\n%s", diff)
			}
		})
	}
}
