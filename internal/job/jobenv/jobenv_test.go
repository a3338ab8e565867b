package jobenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/translate"
)

func plainSpec() *backends.Spec {
	return &backends.Spec{
		ID:      "7.head",
		Name:    "sim",
		User:    "alice",
		Umask:   0o077,
		Request: translate.Request{Groups: []translate.Group{{Count: 1, Cores: 2, Threads: 2}}},
		Stdout:  backends.Output{Place: backends.Place{Path: "/w/sim.o7"}, Name: "sim.o7"},
		Stderr:  backends.Output{Place: backends.Place{Path: "/w/sim.e7"}, Name: "sim.e7"},
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestArgumentsReachTheScriptAsWords(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, ScriptFile), "#!/bin/sh\nfor word; do printf '[%s]' \"$word\"; done\n")
	write(t, filepath.Join(dir, "a.txt"), "")
	for _, shell := range []string{"/bin/sh", "/bin/bash", "/bin/tcsh"} {
		for _, tt := range []struct{ name, arguments, want string }{
			{"quotes group", `one "two words" 'and more' '' a\ b`, "[one][two words][and more][][a b]"},
			{"operators are text", "a;b c|d e&f g>h $(id) `id` (x) !1 #", "[a;b][c|d][e&f][g>h][$(id)][`id`][(x)][!1][#]"},
			{"variables expand outside single quotes", `$N "${N}x" '$N' \$N 5$`, "[4][4x][$N][$N][5$]"},
			{"wildcards expand outside quotes", `*.txt '*.txt'`, "[a.txt][*.txt]"},
			{"a quote that is never closed runs to the end", `it's here`, "[its here]"},
		} {
			t.Run(filepath.Base(shell)+"/"+tt.name, func(t *testing.T) {
				if _, err := os.Stat(shell); err != nil {
					t.Skip("the shell is not installed")
				}
				spec := plainSpec()
				spec.Arguments = tt.arguments
				plan := New(spec, &backends.Payload{Environment: []string{"N=4"}}, account.User{Home: dir, Shell: shell},
					Site{Dir: dir})
				launch := plan.LaunchOn("n1")
				cmd := exec.Command(launch.Argv[0], launch.Argv[1:]...)
				cmd.Dir, cmd.Env, cmd.Stdin = dir, plan.Environment, strings.NewReader(launch.Feed)
				if got, err := cmd.CombinedOutput(); err != nil || string(got) != tt.want {
					t.Errorf("-F %s gave %q, %v; want %q", tt.arguments, got, err, tt.want)
				}
			})
		}
	}
}

func TestShellFollowsTheHost(t *testing.T) {
	spec := plainSpec()
	spec.Shells = "/bin/zsh,/bin/ksh@n1.example.org"
	plan := New(spec, &backends.Payload{}, account.User{Shell: "/bin/bash"}, Site{})
	if diff := cmp.Diff([]string{"/bin/ksh", "/bin/zsh"},
		[]string{plan.LaunchOn("n1").Shell, plan.LaunchOn("n2").Shell}); diff != "" {
		t.Errorf("shells of n1 and n2 (-want +got):\n%s", diff)
	}
}

func TestEnvironmentKeepsTheJobsFactsAndDropsAnOuterJobs(t *testing.T) {
	given := []string{
		"A=1",
		"A=2",
		"HOME=/elsewhere",
		"PBS_JOBID=6.head",
		"SLURM_NTASKS=9",
		"PATH=/opt",
		"HYDRA_LAUNCHER_EXEC=/old/pbs_tmrsh",
	}
	plan := New(plainSpec(), &backends.Payload{Environment: given}, account.User{Home: "/home/alice"}, Site{Slurm: true})
	got := slices.DeleteFunc(plan.Environment, func(entry string) bool {
		return !slices.ContainsFunc(given,
			func(g string) bool { return strings.HasPrefix(entry, g[:strings.Index(g, "=")+1]) })
	})
	if diff := cmp.Diff([]string{"PATH=/opt", "A=2", "HOME=/home/alice", "PBS_JOBID=7.head"}, got); diff != "" {
		t.Errorf("environment (-want +got):\n%s", diff)
	}
}

func TestOutputPathsExpandOnlyTheJobsVariables(t *testing.T) {
	for path, want := range map[string]string{
		"/w/$PBS_JOBID.${PBS_JOBNAME}": "/w/7.head.sim",
		"/w/$UNSET/$/${/$(id)":         "/w/$UNSET/$/${/$(id)",
		"$HOME/x":                      "/home/alice/x",
		"relative":                     "/home/alice/relative",
		"~/x":                          "/home/alice/x",
	} {
		spec := plainSpec()
		spec.Stdout.Path = path
		if got := New(spec, &backends.Payload{}, account.User{Home: "/home/alice"}, Site{}).Stdout.To.Path; got != want {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
}

func TestStagingNeverRemovesTheOnlyCopy(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	for _, name := range []string{"shared", "stuck"} {
		write(t, filepath.Join(home, name), name)
	}
	spec := plainSpec()
	spec.StageIn = []backends.Transfer{{Local: "shared", Remote: backends.Place{Path: filepath.Join(home, "shared")}}}
	spec.StageOut = []backends.Transfer{
		{Local: "stuck", Remote: backends.Place{Path: filepath.Join(home, "missing", "x")}},
	}
	plan := New(spec, &backends.Payload{}, account.User{Home: home}, Site{Dir: dir})
	err := exec.Command("/bin/sh", "-c", "(\n"+plan.Before+") || exit 99\n"+plan.StageOut).Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Errorf("the scripts ended with %v, want the status 1", err)
	}
	left, _ := filepath.Glob(filepath.Join(home, "*"))
	if diff := cmp.Diff([]string{filepath.Join(home, "shared"), filepath.Join(home, "stuck")}, left); diff != "" {
		t.Errorf("files left (-want +got):\n%s", diff)
	}
}
