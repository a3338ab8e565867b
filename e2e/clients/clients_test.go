// Package clients tests what client tools ask of the commands: the real tools, where PBSGATE_TEST_CLIENTS names an
// environment that has them, and the sizes and loads that they bring.
package clients

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const environmentVariable = "PBSGATE_TEST_CLIENTS"

func TestMain(m *testing.M) { testbed.Main(m) }

func TestRealClientsOnNative(t *testing.T) { runClients(t, testbed.Options{}) }

func TestRealClientsOnSlurm(t *testing.T) { runClients(t, testbed.Options{Slurm: true}) }

func runClients(t *testing.T, options testbed.Options) {
	environment := os.Getenv(environmentVariable)
	if environment == "" {
		t.Skip("needs the client tools: run make test-clients")
	}
	const (
		daskSaw       = "asked in its own words: True\nsum: 285\njobs: 2\ncores: 2\n"
		parslSaw      = "worked in a job: True\npolled: RUNNING\ncancelled: [True]\npolled: "
		batchtoolsSaw = "plain: 1 4 TRUE\nlogs: TRUE\nrunning: 2\nkilled: 2\n"
		toilSaw       = "the child had a job of its own: True\n"
		gridEngine    = "PBSGATE_DIALECT=gridengine "
	)
	const snakemake = `snakemake --jobs 2 --cores 2 --cluster 'qsub -l nodes=1:ppn={threads},walltime=600' \
		--cluster-cancel qdel &&
		echo "sum: $(cat total)" && echo "jobs: $(sort -u jobs | wc -l)" && echo "cores: $(cat cores)"`
	bin := shellword.Join(filepath.Join(environment, "bin"))
	python := bin + "/python "
	for _, tt := range []struct {
		name, file, command, want string
	}{
		{"dask-pbs", "dask_cluster.py", python + "dask_cluster.py pbs", daskSaw},
		{"dask-sge", "dask_cluster.py", gridEngine + python + "dask_cluster.py sge", daskSaw},
		{"dask-lsf", "dask_cluster.py", python + "dask_cluster.py lsf", daskSaw},
		{"dask-lsf-conf", "dask_cluster.py", `LSF_ENVDIR=$PBSGATE_HOME/lsf ` + python + "dask_cluster.py lsf", daskSaw},
		{"parsl-torque", "parsl_provider.py", python + "parsl_provider.py torque", parslSaw + "COMPLETED\n"},
		{"parsl-pbspro", "parsl_provider.py", python + "parsl_provider.py pbspro", parslSaw + "COMPLETED\n"},
		{"parsl-sge", "parsl_provider.py", gridEngine + python + "parsl_provider.py sge", parslSaw + "COMPLETED\n"},
		{"parsl-lsf", "parsl_provider.py", python + "parsl_provider.py lsf", parslSaw + "CANCELLED\n"},
		{
			"batchtools-torque", "batchtools.R", bin + "/Rscript batchtools.R",
			"plain: 1 TRUE\narray: 4 9 TRUE\nlogs: TRUE\nrunning: 2\nkilled: 2\n",
		},
		{"batchtools-sge", "batchtools_others.R", gridEngine + bin + "/Rscript batchtools_others.R sge", batchtoolsSaw},
		{"batchtools-lsf", "batchtools_others.R", bin + "/Rscript batchtools_others.R lsf", batchtoolsSaw},
		{"snakemake", "Snakefile", snakemake, "sum: 13\njobs: 3\ncores: 2\n"},
		{"toil-torque", "toil_workflow.py", python + "toil_workflow.py torque", toilSaw},
		{"toil-lsf", "toil_workflow.py", python + "toil_workflow.py lsf", toilSaw},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := testbed.StartParallel(t, options)
			c.CopyIn(filepath.Join("testdata", tt.file), tt.file)
			// A job's login shell resets PATH on Debian, so the user's profile must name the tools.
			c.Must("echo " + shellword.Join("export PATH=$PATH:"+bin) + " | tee -a ~/.profile >>~/.bash_profile")
			r := c.Run(". ~/.profile\n" + tt.command)
			if r.Status != 0 || r.Stdout != tt.want {
				t.Fatalf("status %d (-want +got):\n%s\n%s\n%s", r.Status, cmp.Diff(tt.want, r.Stdout), r.Stderr,
					c.Run("qstat -f -t").Stdout)
			}
			testbed.Eventually(t, "the client's jobs to end", func() bool { return c.Must("qselect -s QWHRE") == "" })
		})
	}
}
