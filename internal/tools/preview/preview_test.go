package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/client/submit"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func previewOf(script string, standalone bool) *Preview {
	job, err := submit.Prepare(submit.Invocation{
		Stdin: strings.NewReader(script + "\ntrue\n"), Dir: "/work", Environ: []string{"HOME=/home/u"}, Offline: true,
	})
	if err != nil {
		return Refusal(err)
	}
	return New([]*submit.Job{job},
		Options{Standalone: standalone, Home: "/home/u", Host: "here", IsUser: func(string) bool { return false }})
}

func TestFindings(t *testing.T) {
	for _, tt := range []struct {
		name, script string
		standalone   bool
		// want is "line level option", joined by commas.
		want string
	}{
		{"inert options", "#PBS -c enabled\n#PBS -T t -f -X -D /x", false,
			"1 ignored -c, 2 ignored -T, 2 ignored -f, 2 ignored -X, 2 ignored -D"},
		{"each -L has its line", "#PBS -L tasks=2\n#PBS -L tasks=3\n#PBS -W x=ddisk:1", false,
			"1 exact -L, 2 exact -L, 3 ignored ddisk=1"},
		{"account and priority have theirs", "#PBS -P proj\n#PBS -p 5", false, "1 exact -P, 2 ignored -p"},
		{"options without an attribute have theirs", "#PBS -V\n#PBS -d /tmp -v A=1", false,
			"1 exact -V, 2 exact -d, 2 exact -v"},
		{"qsub's refusal", "\n#PBS -j x", false, "2 refused qsub"},
		{"a read-only attribute", "#PBS -W exec_host=n1", false, "1 refused -W"},
		{"the gateway has before", "#PBS -W depend=beforeok:1", false, "1 exact -W"},
		{"sbatch has not", "#PBS -W depend=beforeok:1", true, "1 refused -W"},
		{"nor heterogeneous arrays", "#PBS -l nodes=1:ppn=2+1\n#PBS -t 1-2", true,
			"1 approximated nodes=1:ppn=2+1, 2 refused -t"},
		{"nor variables in file names", "#PBS -o /x/$A", true, "1 approximated -o"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := previewOf(tt.script, tt.standalone)
			var got []string
			for _, f := range p.Findings {
				got = append(got, fmt.Sprintf("%d %s %s", f.Position.Line, f.Level, strings.Fields(f.Subject)[0]))
			}
			testbed.Equal(t, "the result", []any{tt.want, !strings.Contains(tt.want, "refused")},
				[]any{strings.Join(got, ", "), p.Accepted})
		})
	}
}

func TestDirectivesForSbatch(t *testing.T) {
	for _, tt := range []struct{ name, options, want string }{
		{"Torque's names", "", "--output=j.o%j --error=j.e%j"},
		{"joined into the error file", "-j eo -e /logs/", "--output=/logs/j.e%j"},
		{"variables and percent signs", "-j oe -o 5%.$PBS_JOBID.$USER", "--output=5%%.%j.%u"},
		{"text is quoted", `-j oe -o 'a "b" #c'`, `--output="a \"b\" #c"`},
		{"kept in the home folder", "-k o", "--output=/home/u/j.o%j --error=j.e%j"},
		{"a relative start folder", "-j oe -d sub -o log", "--chdir=sub --output=log"},
		{"an absolute path stays so", "-j oe -o /work/log", "--output=/work/log"},
		{"Torque's array", "-j oe -t 1-4,9%2", "--output=j.o%A-%a --array=1-4,9%2"},
		{"PBS Pro's array", "-j oe -J 2-9:3", "--output=j.o%A.%a --array=2-8:3"},
		{"dependencies", "-j oe -W depend=afterokarray:3[],afterany:4[1].s",
			"--output=j.o%j --dependency=afterok:3,afterany:4_1 --kill-on-invalid-dep=yes"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			header, _, _ := strings.Cut(previewOf("#PBS -N j "+tt.options, true).Script, "\n#SBATCH --export")
			_, header, _ = strings.Cut(header, "--cpus-per-task=1\n#SBATCH ")
			testbed.Equal(t, "the result", tt.want, strings.ReplaceAll(header, "\n#SBATCH", ""))
		})
	}
}
