package query

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

func TestFit(t *testing.T) {
	for _, tt := range []struct {
		name, asked string
		ending      api.Ending
		want        string
	}{
		{"one host gets what was used", "nodes=1:ppn=4,mem=1gb", api.Succeeded, "nodes=1:ppn=1,mem=640mb,walltime=00:03:00"},
		{"two hosts keep their memory", "nodes=2:ppn=2,mem=1gb", api.Succeeded, "nodes=2:ppn=2,mem=1gb,walltime=00:03:00"},
		{"an early end keeps the cores", "ncpus=4,mem=1gb", api.OutOfMemory, "ncpus=4,mem=2gb,walltime=01:00:00"},
		{"pmem is doubled", "nodes=2:ppn=2,pmem=256mb", api.OutOfMemory, "nodes=2:ppn=2,pmem=512mb,walltime=01:00:00"},
		{"each chunk is doubled", "select=1:ncpus=2:mem=768mb+2:mem=128mb", api.OutOfMemory,
			"select=1:ncpus=2:mem=1536mb+2:mem=256mb,walltime=01:00:00"},
	} {
		job := &pbs.Job{}
		for entry := range strings.SplitSeq(tt.asked, ",") {
			name, value, _ := strings.Cut(entry, "=")
			job.Resources = append(job.Resources, pbs.Resource{Resource: translate.Resource{Name: name, Value: value}})
		}
		used := &api.FinishedJob{
			Started: 1, Ending: tt.ending, ExitStatus: new(0), Cores: 4, Efficiency: new(0.25), Walltime: 100,
			WalltimeLimit: 3600, Memory: 512 << 20, MemoryLimit: 1 << 30,
		}
		if got := fit(job, used); got != tt.want {
			t.Errorf("%s: %s fits as %s, want %s", tt.name, tt.asked, got, tt.want)
		}
	}
}
