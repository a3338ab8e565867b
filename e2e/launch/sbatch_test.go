package launch

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestScriptForSlurmStartsDirectly(t *testing.T) {
	s := site{testbed.StartParallel(t, testbed.Options{Slurm: true})}
	header := "#!/bin/sh\n#PBS -N direct -j oe -t 3\n#PBS -W launch=direct,slots=4,slot_rule=2\n" +
		"#PBS -W start_dir=" + s.User.Work + "\n"
	s.Write("job", header+`#PBS -W Output_Path=logs/,make_folders=o,login_shell=user
#PBS -W start_variables=A=%{index}:%{restarted}:%{host_slots};FILE=%{host_file},host_file=%{host}/%{slots}
echo "$A $PWD ${PBS_JOBID-unset}" $(cat "$FILE")
`)
	s.Must("pbsgate translate --format sbatch job >job.sbatch")
	number := strings.TrimSpace(s.Slurm.MustAs(s.User, "sbatch --parsable --wait job.sbatch"))
	s.Equal("the output", "3:0:n1 2 n2 2 "+s.User.Work+" unset n1/2 n2/2\n", s.Read("logs/direct.o"+number+".3"))

	s.Write("job", header+"#PBS -W input_path=missing\ntrue\n")
	s.Must("pbsgate translate --format sbatch job >job.sbatch")
	s.Slurm.MustAs(s.User, "! sbatch --wait job.sbatch")
	s.Contains(s.Must("cat slurm-*.out"), "cannot open "+s.Path("missing")+": No such file or directory")
}
