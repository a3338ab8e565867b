// Package parallel tests jobs that span nodes or have a terminal, and the examples, on both backends.
package parallel

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a cluster with the checks that these tests share.
type site struct{ *testbed.Cluster }

// unresolvedNodes have names that lead to no address, so MPI has to reach them through pbs_tmrsh.
const unresolvedNodes = "m1 np=4\nm2 np=4\n"

func native(t *testing.T) site {
	return site{testbed.Start(t, testbed.Options{Nodes: unresolvedNodes})}
}

// oneMachine tells MPI what is odd about the test's Slurm: its nodes share a machine that has no network.
const oneMachine = `export OMPI_MCA_if_base_do_not_resolve=1 OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_TLS=self,tcp
`

func slurm(t *testing.T) site {
	s := site{testbed.Start(t, testbed.Options{Slurm: true})}
	s.Must("printf %s " + shellword.Join(oneMachine) + " >>~/.profile")
	return s
}

// output runs a script in the work folder, and returns the job's id and both of its streams.
func (s site) output(script string, options ...string) (id, text string) {
	s.T.Helper()
	id = s.Submit("cd \"$PBS_O_WORKDIR\"\n"+script, append(options, "-j", "oe", "-o", "out")...)
	s.Await("C", id)
	return id, s.Read("out")
}

// holdLock is sh after which the process and its children hold the file "lock". Process ids would not do, since
// Slurm's nodes have their own.
const holdLock = `exec 9>"$PBS_O_WORKDIR/lock"; flock 9`

// awaitGone waits for the end of the processes that hold the lock.
func (s site) awaitGone() {
	s.T.Helper()
	s.Must("test -e lock && flock lock true")
}
