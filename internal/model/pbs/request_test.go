package pbs

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func resources(pairs ...string) (list Resources) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, Resource{Resource: translate.Resource{Name: pairs[i], Value: pairs[i+1]}})
	}
	return list
}

func TestCacheGivesWhatParsingGives(t *testing.T) {
	placed := resources("nice", "30")
	placed[0].Position.Line = 4
	var cache RequestCache
	for i, s := range []Settings{
		{}, {Exclusive: true}, {Block: true}, {Tasks: "-L tasks=2"}, {Extensions: "naccesspolicy:singlejob"},
		{Resources: resources("nodes", "2")}, {Resources: resources("nodes", "3")}, {Resources: resources("nodes", "-1")},
		{Resources: resources("nodes", "3"), Conventions: Conventions{Conventions: translate.Conventions{PackNodes: true}}},
		{Resources: resources("nice", "30")}, {Resources: placed},
	} {
		for range 3 {
			want, wantFindings, wantErr := s.Request()
			got, findings, err := cache.Request(&s)
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(translate.Request{})) + cmp.Diff(wantFindings,
				findings) + cmp.Diff(wantErr, err); diff != "" {
				t.Errorf("settings %d (-want +got):\n%s", i, diff)
			}
			clear(findings) // They are the caller's.
		}
	}
}

func TestSharingChangesNoValue(t *testing.T) {
	job := func(name, walltime string) *Job {
		return &Job{Owner: "alice", Settings: Settings{Name: name, Resources: resources("walltime", walltime)}}
	}
	for _, other := range []*Job{{}, job("a", "1"), job("b", "1"), job("a", "2")} {
		got := job("a", "1")
		got.Share(other)
		testbed.Equal(t, "the job", job("a", "1"), got)
	}
}
