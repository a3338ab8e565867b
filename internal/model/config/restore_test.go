package config

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

func rowNames[T any](table []row[T]) (names []string) {
	for _, r := range table {
		if r.name == AttrNextJobNumber { // The gateway keeps the count.
			continue
		}
		if !r.perResource {
			names = append(names, r.name)
			continue
		}
		for _, resource := range []string{"walltime", "mem", "nodes", "ncpus", "gpus", "feature", "jobs.user.a", "memory"} {
			names = append(names, r.name+"."+resource)
		}
	}
	return names
}

func oneAtRandom[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestWhateverIsConfiguredIsRestored(t *testing.T) {
	names := map[api.Kind][]string{
		api.Server: rowNames(serverTable()), api.Queue: rowNames(queueTable()), api.Node: rowNames(nodeTable()),
		api.Backend: rowNames(backendTable()), api.Reservation: rowNames(reservationTable()),
		api.User: rowNames(commonPartyTable()), api.QOS: rowNames(qosTable()),
	}
	values := []string{
		"", " ", "0", "1", "-1", "7", "0.5", "1e300", "1e-300", "2147483647", "3000000000", "9223372036854775807", "True",
		"False", "a", "b", "a,b", " a , ,b ", "a b", "a:1", "b:2,b:3", "a:b", "a@b", "*@*", "-a", "Execution", "Route",
		"slurm", "native", "/a", "http://a", "a:9", "1kb", "8000000tb", "99999999:00:00", "2:ppn=4", "2031-03-14T08:00",
		"\xff", "a\nb", "a=b", `"`, "offline", "free", "-3", "a@h,-b@*", "2gb", "01:00:00", "/a b", "e", "r",
		"user:a:5", "7000", "http://h:1", "v0.0.40", "pbspro",
	}
	random := rand.New(rand.NewPCG(1, 2))
	admitted := 0
	for range 10 {
		c := &Config{}
		for now := range int64(700) {
			kind := oneAtRandom(random, api.Server, api.Server, api.Queue, api.Queue, api.Node, api.Backend, api.Reservation,
				api.User, api.QOS)
			d := &api.Directive{
				Command: oneAtRandom(random, api.Create, api.Set, api.Set, api.Set, api.Set, api.Set, api.Unset),
				Kind:    kind, Name: oneAtRandom(random, "a", "b"),
				Changes: []api.Change{{
					Name: oneAtRandom(random, names[kind]...), Operator: oneAtRandom(random, "=", "=", "+=", "-="),
					Value: oneAtRandom(random, values...),
				}},
			}
			if random.IntN(50) == 0 {
				d.Command, d.Changes = api.Remove, nil
			}
			next, _, err := c.Apply(d, Owner, now)
			if err != nil {
				continue
			}
			c = next
			admitted++
			restored, err := Restore(c.Save())
			if err != nil {
				t.Fatalf("after %+v: %v", d, err)
			}
			// Inert attributes show only in the saved form.
			options := cmp.Options{
				cmpopts.IgnoreUnexported(Config{}, Server{}, Policy{}, Queue{}, Node{}, Reservation{}),
				cmpopts.EquateEmpty(),
			}
			if diff := cmp.Diff(c, restored, options) + cmp.Diff(c.Save(), restored.Save()) +
				cmp.Diff(c.Limits(), restored.Limits()); diff != "" {
				t.Fatalf("after %+v (-saved +restored):\n%s", d, diff)
			}
		}
	}
	if admitted < 500 {
		t.Errorf("only %d directives were admitted", admitted)
	}
}

func TestRestoreTakesValuesThatAreNoLongerAdmitted(t *testing.T) {
	saved := []Saved{
		{Kind: api.Queue, Name: "7up", Modified: 5, Values: [][2]string{{"resources_default.nodes", "2:"}}},
		{Kind: api.Server, Values: [][2]string{{"managers", "root"}, {"kill_delay", "3000000000"}}},
	}
	c, err := Restore(saved)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(saved, c.Save()); diff != "" {
		t.Errorf("(-saved +restored):\n%s", diff)
	}
}
