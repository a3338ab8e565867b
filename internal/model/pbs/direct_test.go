package pbs

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/translate"
)

func TestTemplates(t *testing.T) {
	facts := Facts{MarkName: "a%{host}", MarkIndex: ""}
	for _, tt := range []struct{ name, template, want string }{
		{"a fact is never read as a mark", "%{name}.%{host}", "a%%{host}.%{host}"},
		{"an escaped mark stays text", "%%{name}", "%%{name}"},
		{"a stray sign is text", "5% %{open %{name}%", "5%% %%{open a%%{host}%%"},
		{"the index has a word outside an array", IndexOr("none") + MarkIndex, "none"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := facts.Fill(tt.template); got != tt.want {
				t.Errorf("Fill(%q) = %q, want %q", tt.template, got, tt.want)
			}
		})
	}
}

func TestSlotsBecomeResources(t *testing.T) {
	room := Room{Free: []int{2, 5, 4}, Most: 10}
	for _, tt := range []struct {
		name  string
		slots Slots
		room  Room
		want  []string
	}{
		{"a range takes the widest host", Slots{Range: "2-8", Rule: OneHost}, room, []string{"nodes=1:ppn=5"}},
		{"an open range keeps to the queue's most", Slots{Range: "2-"}, room, []string{"procs=10"}},
		{"with no room it takes its least", Slots{Range: "3-9", Rule: FillUp}, Room{}, []string{"procs=3"}},
		{"a range takes whole shares", Slots{Range: "4-11", Rule: "4"}, room, []string{"nodes=2:ppn=4"}},
		{"the rest goes to one more host", Slots{Range: "5", Rule: "2"}, Room{}, []string{"nodes=2:ppn=2+1:ppn=1"}},
		{"round robin takes all hosts", Slots{Range: "6", Rule: RoundRobin}, room, []string{"nodes=3:ppn=2"}},
		{"but none that is too small", Slots{Range: "8", Rule: RoundRobin}, room, []string{"nodes=2:ppn=4"}},
		{"memory is for each slot", Slots{Range: "3", Memory: "1073741824"}, Room{}, []string{"procs=3", "mem=3gb"}},
		{"memory is rounded up", Slots{Memory: "1000"}, Room{}, []string{"nodes=1:ppn=1", "mem=1kb"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := Settings{Extras: &Extras{Slots: tt.slots}}
			if err := s.LayOutSlots(tt.room, translate.Position{}); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, r := range s.Resources {
				got = append(got, r.Name+"="+r.Value)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
