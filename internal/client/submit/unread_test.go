package submit

import "testing"

func TestDecisiveTextIsNeverPassedOver(t *testing.T) {
	for script, start := range map[string]string{
		"#PBS -t 1 -500x":                      "j.sh:1:11: invalid option",
		"#PBS -t 1-5, 7":                       `j.sh:1:14: "7" belongs to no option`,
		"#PBS -t 1-500 %10":                    `j.sh:1:15: "%10" belongs to no option`,
		"#PBS -a 1200 30":                      `j.sh:1:14: "30" belongs to no option`,
		"#PBS -W depend=afterok:1 2":           `j.sh:1:26: "2" belongs to no option`,
		"#PBS -W depend=afterok:1 afterany:2":  `j.sh:1:26: "afterany:2" belongs to no option`,
		"#PBS -l excludenodes=n1 n2":           `j.sh:1:25: "n2" belongs to no option`,
		"#PBS W depend=afterok:1":              `j.sh:1:6: "W depend=afterok:1" belongs to no option`,
		"#PBS -N a\n#MSUB -l depend=afterok:1": `j.sh:2:1: "#MSUB -l depend=afterok:1" asks for a dependency`,
		"#MSUB -t a[1-3]x":                     "j.sh:1:10: illegal -t value",
		"#PBS -J 1-9%2 -W max_run_subjobs=3":   "j.sh:1:18: max_run_subjobs and",
	} {
		newWorkspace(t, script).refuses("j.sh", StatusUsage, start)
	}
}

func TestProseAndOtherSystemsLinesPass(t *testing.T) {
	for _, script := range []string{
		"#PBS -t 1-5 five samples", "#PBS -W depend=afterok:1 after the first step", "#SBATCH --account=a", "#$ -terse",
		"#PBS -N a\n#SBATCH --array=1-9", "#SBATCH --array=1-9",
	} {
		newWorkspace(t, script).prepare("j.sh")
	}
}
