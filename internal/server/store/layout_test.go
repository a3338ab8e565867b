package store

import (
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestChangesToTheConfigurationAddUp(t *testing.T) {
	s, c := reopened(t), &config.Config{}
	for _, d := range []api.Directive{
		{Command: api.Create, Kind: api.Node, Name: "z"},
		{Command: api.Create, Kind: api.Node, Name: "a"},
		{Command: api.Create, Kind: api.Queue, Name: "q"},
		{Command: api.Create, Kind: api.Node, Name: "m"},
		{Command: api.Set, Kind: api.Node, Name: "a", Changes: []api.Change{{Name: "np", Operator: "=", Value: "8"}}},
		{Command: api.Remove, Kind: api.Node, Name: "z"},
		{Command: api.Create, Kind: api.Node, Name: "z"},
		{Command: api.Remove, Kind: api.Queue, Name: "q"},
	} {
		next, _, err := c.Apply(&d, config.Owner, 7)
		must(t, err)
		must(t, s.Commit(&Change{Config: next, ConfigBefore: c}))
		c, _, err = s.Load(nil)
		must(t, err)
		equal(t, "the configuration after "+string(d.Command)+" "+d.Name, next.Save(), c.Save())
	}
}

func TestManyJobsAreLoadedInOrder(t *testing.T) {
	change := &Change{Jobs: map[pbs.ID]*pbs.Job{}}
	var want, got []pbs.ID
	for seq := range int64(6*rowsPerRun + 1) {
		id := pbs.ID{Seq: seq, Index: pbs.Plain}
		change.Jobs[id], want = &pbs.Job{ID: id}, append(want, id)
	}
	_, _, err := reopened(t, change).Load(func(job *pbs.Job) { got = append(got, job.ID) })
	must(t, err)
	equal(t, "the ids", want, got)
}

func TestUnlistedFreePagesAreFoundAfterACrash(t *testing.T) {
	huge := &Change{
		Payloads: map[int64]*backends.Payload{1: {Script: strings.Repeat("x", (maxListedPages+9)*os.Getpagesize())}},
	}
	s := reopened(t, huge, &Change{Payloads: map[int64]*backends.Payload{1: nil, 2: {Script: "kept"}}})
	must(t, s.Commit(&Change{NextJob: new(int64(3))}))
	equal(t, "whether the list is left out", true, s.file.NoFreelistSync)
	crashed := opened(t, saved(t, imageOf(t, s.path)))
	payload, err := crashed.Payload(2)
	must(t, err)
	equal(t, "the script", "kept", payload.Script)
	equal(t, "whether the pages are free", true, crashed.file.Stats().FreePageN > maxListedPages)
}
