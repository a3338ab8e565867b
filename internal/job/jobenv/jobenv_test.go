package jobenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func plainSpec() *backends.Spec {
	return &backends.Spec{
		ID: "7.head", Name: "sim", User: "alice", Umask: 0o077,
		Request: translate.Request{Groups: []translate.Group{{Count: 1, Cores: 2, Threads: 2}}},
		Stdout:  backends.Output{Place: backends.Place{Path: "/w/sim.o7"}, Name: "sim.o7"},
		Stderr:  backends.Output{Place: backends.Place{Path: "/w/sim.e7"}, Name: "sim.e7"},
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	testbed.Check(t, os.WriteFile(path, []byte(text), 0o700))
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
	testbed.Equal(t, "n1's shell", "/bin/ksh", plan.LaunchOn("n1").Shell)
	testbed.Equal(t, "n2's shell", "/bin/zsh", plan.LaunchOn("n2").Shell)
}

func TestEnvironmentKeepsTheJobsFactsAndDropsAnOuterJobs(t *testing.T) {
	given := []string{
		"A=1", "A=2", "HOME=/elsewhere", "PBS_JOBID=6.head", "SLURM_NTASKS=9", "PATH=/opt",
		"HYDRA_LAUNCHER_EXEC=/old/pbs_tmrsh",
	}
	plan := New(plainSpec(), &backends.Payload{Environment: given}, account.User{Home: "/home/alice"}, Site{Slurm: true})
	got := slices.DeleteFunc(plan.Environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return indexOf(given, name) < 0
	})
	testbed.Equal(t, "the environment", []string{"PATH=/opt", "A=2", "HOME=/home/alice", "PBS_JOBID=7.head"}, got)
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
		plan := New(spec, &backends.Payload{}, account.User{Home: "/home/alice"}, Site{})
		testbed.Equal(t, path, want, plan.Stdout.To.Path)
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
	testbed.Equal(t, "the files left", []string{filepath.Join(home, "shared"), filepath.Join(home, "stuck")}, left)
}

func TestOpenMPIIsKeptFromTorquesComponents(t *testing.T) {
	usual := []string{"OMPI_MCA_plm=^tm", "OMPI_MCA_ras=^tm", "PRTE_MCA_plm=^tm", "PRTE_MCA_ras=^pbs"}
	for _, tt := range []struct {
		name        string
		site        Site
		given, want []string
	}{
		{"natively", Site{}, nil, usual},
		{"on Slurm", Site{Slurm: true}, nil, usual},
		{"and from Slurm's in a job of unlike parts", Site{Slurm: true, Heterogeneous: true}, nil,
			[]string{"OMPI_MCA_plm=^tm,slurm", "PRTE_MCA_ras=^pbs,slurm"}},
		{"beside the user's own exclusions", Site{}, []string{"OMPI_MCA_plm=^lsf"}, []string{"OMPI_MCA_plm=^lsf,tm"}},
		{"unless the user has chosen", Site{}, []string{"OMPI_MCA_plm=rsh"}, []string{"OMPI_MCA_plm=rsh"}},
		{"whatever the submitting job had", Site{Slurm: true},
			[]string{LauncherVariable + "=slurm", "OMPI_MCA_plm=^tm,slurm"}, usual},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := New(plainSpec(), &backends.Payload{Environment: tt.given}, account.User{}, tt.site).Environment
			for _, entry := range tt.want {
				if !slices.Contains(got, entry) {
					t.Errorf("%s is not among %q", entry, got)
				}
			}
		})
	}
}

func TestANativeJobKeepsOpenMPIsAllocatorWhereLibtorqueIsServed(t *testing.T) {
	spec := plainSpec()
	spec.ServesLibtorque = true
	for site, want := range map[Site]string{{}: "", {Slurm: true}: "^tm"} {
		plan := New(spec, &backends.Payload{}, account.User{}, site)
		testbed.Equal(t, "the launchers and allocators", []string{"^tm", want},
			[]string{plan.Value("OMPI_MCA_plm"), plan.Value("OMPI_MCA_ras")})
	}
}
