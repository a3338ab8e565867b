package gateway

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func TestEventsResumeOnlyWithinTheBuffer(t *testing.T) {
	log := newEventLog()
	events := make([]api.Event, keptEvents+2)
	for i := range events {
		events[i] = api.Event{Type: api.JobEvent, Time: int64(i + 1)}
	}
	log.add(events)
	for name, id := range map[string]string{
		"too far back": log.id(1), "in the future": log.id(keptEvents + 3),
		"of another run": newEventLog().id(5), "malformed": "x",
	} {
		page := log.after(id, noon)
		equal(t, name, []api.Event{{ID: log.id(keptEvents + 2), Type: api.ResyncEvent, Time: noon.Unix()}}, page.Events)
	}
	var read []api.Event
	for page := log.after(log.id(2), noon); len(page.Events) > 0; page = log.after(page.Next, noon) {
		read = append(read, page.Events...)
	}
	equal(t, "the events that were kept", keptEvents, len(read))
	for i, event := range read {
		if want := (api.Event{ID: log.id(uint64(i + 3)), Type: api.JobEvent, Time: int64(i + 3)}); event != want {
			t.Fatalf("got %v, want %v", event, want)
		}
	}
}
