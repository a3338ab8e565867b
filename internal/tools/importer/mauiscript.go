package importer

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
)

// amendments are Maui's settings for the queues and nodes that no other file defines. The script neither creates nor
// clears those.
type amendments struct {
	amended []*api.Directive
	// assumed are the queues and nodes that nothing but Maui's file speaks of.
	assumed []object
}

// assumptions makes the assumed objects, for a trial of the script.
func (a *amendments) assumptions() string {
	var script strings.Builder
	for _, o := range a.assumed {
		qmgr.PrintCreation(&script, o.kind, o.name, nil)
	}
	return script.String()
}

func (a *amendments) printAmendments(w io.Writer) {
	if len(a.amended) > 0 {
		fmt.Fprint(w, "#\n# Add Maui's settings to queues and nodes that the server has already.\n#\n")
	}
	for _, d := range a.amended {
		if d.Name == everyName {
			d = &api.Directive{Command: d.Command, Kind: d.Kind, Name: "@default", Changes: d.Changes}
		}
		qmgr.PrintDirective(w, d)
	}
}

// printParties puts each QOS before those who name it, and the exceptions before the default that would cap them.
func (im *importer) printParties(w io.Writer) {
	for _, kind := range slices.Backward(api.PartyKinds[:]) {
		var named, defaults []api.Object
		existing := map[string]string{}
		for _, p := range im.config.Parties(kind) {
			o := api.Object{Name: p.Name, Attributes: p.Describe()}
			if had := im.Target.config.Party(p.Party); had != nil {
				existing[p.Name] = makeWay(kind, o, had.Describe())
			}
			if p.Name == backends.Default {
				defaults = append(defaults, o)
			} else {
				named = append(named, o)
			}
		}
		qmgr.PrintOver(w, kind, append(named, defaults...), existing)
	}
}

// printReservations makes each in one line, since a part of one could take more nodes than the whole.
func (im *importer) printReservations(w io.Writer) {
	for _, r := range im.config.Reservations {
		fmt.Fprintf(w, "#\n# Create and define reservation %s\n#\n", r.Name)
		if had := im.Target.config.Reservation(r.Name); had != nil {
			if reflect.DeepEqual(had.Describe(), r.Describe()) {
				fmt.Fprint(w, "# The server has this reservation already.\n")
				continue
			}
			fmt.Fprintf(w, "delete reservation %s\n", r.Name)
		}
		qmgr.PrintCreation(w, api.Reservation, r.Name, r.Describe())
	}
}
