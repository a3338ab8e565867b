package conformance

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMasksHideWhatDiffersBetweenClusters(t *testing.T) {
	s := &site{
		user: "ada", group: "lab", home: "/home/ada", server: "head.example.org", nodes: []node{{name: "n1"}, {name: "n10"}},
	}
	mask := s.masker("/home/ada/case", "1.head.example.org\nnoise\n12345[].head.example.org\n")
	for _, tt := range []struct{ name, in, want string }{
		{"ids", "1.head.example.org 1.head 12345[2].head", "<JOB1>.<HOST> <JOB1>.<HOST> <JOB2>[2].<HOST>"},
		{"output files", "j.sh.o1 j.sh.e12345-2", "j.sh.o<JOB1> j.sh.e<JOB2>-2"},
		{"a small number may be a status", "? 1 of 12345, not 123456", "? 1 of <JOB2>, not 123456"},
		{"paths", "/home/ada/case/work/x /home/ada/y /home/adam", "<WORK>/x <HOME>/y /home/adam"},
		{"whole names only", "ada@n10 n1 n100 adapt", "<USER>@<HOST> <HOST> n100 adapt"},
		{"times", "Mon Jan  5 09:00:00 UTC 2026, 2026-01-05T09:00:00Z", "<TIME>, <TIME>"},
		{"a walltime is no time", "09:00:00", "09:00:00"},
		{"padding", "ada        H", "<USER>  H"},
	} {
		testbed.Equal(t, tt.name, tt.want, mask(tt.in))
	}
}
