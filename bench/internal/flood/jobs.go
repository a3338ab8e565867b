package main

import (
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// sameJob returns a short job, as qsub would send it.
func sameJob() api.Submission {
	return api.Submission{
		Script:      "#!/bin/bash\ntrue\n",
		Settings:    []api.Setting{{Name: pbs.AttrJobName, Value: "true.sh"}},
		Environment: variables(os.Getenv("PWD")),
	}
}

const variedScript = `#!/bin/bash
#PBS -N align-%[1]s
#PBS -l nodes=%[2]s
#PBS -l mem=%[3]s
#PBS -l walltime=%[4]s
#PBS -j oe
#PBS -o logs/%[1]s.log
set -euo pipefail
cd "$PBS_O_WORKDIR"
module load bwa/0.7.17 samtools/1.19
bwa mem -t "$PBS_NP" /data/reference/GRCh38.fa reads/%[1]s_R1.fastq.gz reads/%[1]s_R2.fastq.gz |
  samtools sort -@ "$PBS_NP" -T "$TMPDIR/%[1]s" -o aligned/%[1]s.bam
samtools index aligned/%[1]s.bam
samtools flagstat aligned/%[1]s.bam >reports/%[1]s.txt
`

// variedJob returns a job with a name, script, folder, output file and variables that no other has. It asks for one of
// 1,536 sets of resources.
func variedJob() api.Submission {
	sample := fmt.Sprintf("S%010d", rand.Int64N(1e10))
	file, folder := "align-"+sample+".pbs", fmt.Sprintf("%s/study%03d/%s", os.Getenv("PWD"), rand.IntN(1000), sample)
	nodes, memory := fmt.Sprint("1:ppn=", 1+rand.IntN(4)), fmt.Sprint(64*(1+rand.IntN(16)), "mb")
	walltime := fmt.Sprintf("%02d:00:00", 1+rand.IntN(24))
	directive := func(line int, name, value string) api.Setting {
		at := translate.Position{File: file, Line: line, Column: 9}
		return api.Setting{Name: name, Value: api.Text(value), Position: at}
	}
	return api.Submission{
		Script: api.Text(fmt.Sprintf(variedScript, sample, nodes, memory, walltime)),
		Settings: []api.Setting{
			directive(2, pbs.AttrJobName, "align-"+sample),
			directive(3, pbs.AttrResourceList+".nodes", nodes),
			directive(4, pbs.AttrResourceList+".mem", memory),
			directive(5, pbs.AttrResourceList+".walltime", walltime),
			directive(6, pbs.AttrJoinPath, "oe"),
			directive(7, pbs.AttrOutputPath, folder+"/logs/"+sample+".log"),
			{Name: pbs.AttrWorkDir, Value: api.Text(folder)},
			{Name: pbs.AttrSubmitArgs, Value: api.Text("-v SAMPLE=" + sample + " " + file)},
		},
		Environment: append(variables(folder), api.Text("SAMPLE="+sample)),
	}
}

// variables returns those that qsub sends from a folder.
func variables(folder string) []api.Text {
	list := []api.Text{api.Text("PBS_O_WORKDIR=" + folder)}
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "SHELL", "LANG", "TZ"} {
		list = append(list, api.Text("PBS_O_"+name+"="+os.Getenv(name)))
	}
	return list
}
