package jobenv

import (
	"slices"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
)

func TestOpenMPIIsKeptFromTorquesComponents(t *testing.T) {
	usual := []string{"OMPI_MCA_plm=^tm", "OMPI_MCA_ras=^tm", "PRTE_MCA_plm=^tm", "PRTE_MCA_ras=^pbs"}
	for _, tt := range []struct {
		name        string
		site        Site
		given, want []string
	}{
		{"natively", Site{}, nil, usual},
		{"on Slurm", Site{Slurm: true}, nil, usual},
		{"and from Slurm's in a job of unlike parts", Site{Slurm: true, Heterogeneous: true}, nil, []string{"OMPI_MCA_plm=^tm,slurm", "PRTE_MCA_ras=^pbs,slurm"}},
		{"beside the user's own exclusions", Site{}, []string{"OMPI_MCA_plm=^lsf"}, []string{"OMPI_MCA_plm=^lsf,tm"}},
		{"unless the user has chosen", Site{}, []string{"OMPI_MCA_plm=rsh"}, []string{"OMPI_MCA_plm=rsh"}},
		{"whatever the submitting job had", Site{Slurm: true}, []string{LauncherVariable + "=slurm", "OMPI_MCA_plm=^tm,slurm"}, usual},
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
