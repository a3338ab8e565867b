package testbed

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

func TestMain(m *testing.M) { Main(m) }

func TestSnippetsRunAsTheirAccounts(t *testing.T) {
	c := Start(t, Options{})
	c.Equal(
		"the user's command",
		Result{c.User.Name + "\n" + c.User.Work + "\n", "it's\n", 3},
		c.Run("id -un; pwd; echo "+shellword.Join("it's")+" >&2; exit 3"),
	)
	c.Equal("the manager's name", Result{Stdout: c.Manager.Name + "\n"}, c.RunManager("id -un"))
	c.Equal("the other's name", Result{Stdout: c.Other.Name + "\n"}, c.RunOther("id -un"))
	c.Equal("the user's groups", Result{Stdout: c.User.Name + " " + c.User.ExtraGroup + "\n"}, c.Run("id -Gn"))
}

func TestAKilledServerComesBack(t *testing.T) {
	c := Start(t, Options{})
	id := c.Submit("echo $HOME", "-h", "-o", "out")
	c.KillServer()
	c.Refused(c.Run("qstat"), "cannot connect to server")
	c.Up()
	c.Must("qrls " + id)
	c.AwaitExit(id, "0")
	c.Equal("the output", c.User.Home+"\n", c.Read("out"))
}

func TestSlurmRunsJobsAndSurvivesRestarts(t *testing.T) {
	for _, name := range []string{"one", "another beside it"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := StartSlurm(t)
			s.StopREST()
			s.StopController()
			s.StartController()
			s.StartREST()
			out := filepath.Join(s.User.Work, "out")
			Equal(t, "the job's output", Result{Stdout: "n2\n" + s.User.Name + "\n0,1\n"}, s.Run("runuser -u "+s.User.Name+
				" -- sbatch --quiet --wait -p gpu --gres gpu:2 -o "+out+" --wrap 'hostname; id -un; echo $CUDA_VISIBLE_DEVICES' && cat "+out))
			if status := getSpecification(t, s); status != http.StatusOK {
				t.Errorf("slurmrestd answered with status %d", status)
			}
		})
	}
}

func getSpecification(t *testing.T, s *Slurm) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/openapi/v3", nil)
	check(t, err)
	request.Header.Set("X-SLURM-USER-NAME", s.User.Name)
	request.Header.Set("X-SLURM-USER-TOKEN", s.Token(s.User.Name, time.Minute))
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}
