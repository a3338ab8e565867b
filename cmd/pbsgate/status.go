package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
)

// statusNotRunning is what init scripts exit with for a service that is not running.
const statusNotRunning = 3

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context) error { return printStatus(ctx, home.ForClient()) }

func printStatus(ctx context.Context, dir home.Dir) error {
	client := impatientClient(dir)
	defer client.Close()
	objects := map[api.Kind][]api.Object{}
	for _, kind := range []api.Kind{api.Server, api.Node, api.Queue, api.Backend} {
		listed, err := client.Objects(ctx, kind)
		if err != nil && pbs.AsError(err).Code == pbs.NoServer && !cluster.HasRunningServer(dir) {
			fmt.Printf("The server in %s is not running. Start it with 'pbsgate up'.\n", dir)
			return exitStatus(statusNotRunning)
		} else if err != nil {
			return err
		}
		objects[kind] = listed.Objects
	}
	server := objects[api.Server][0]
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "server\t%s is up and running as process %d, in %s\n", server.Name, daemon.Find(dir.PIDFile()), dir)
	// A server of an earlier release has no such list.
	if status, err := client.Servers(ctx); err == nil && status.IsGroup() {
		fmt.Fprintf(table, "servers\t%s\n", summarizeServers(status))
	}
	fmt.Fprintf(table, "nodes\t%s\n", summarizeNodes(objects[api.Node]))
	fmt.Fprintf(table, "queues\t%s\n", names(objects[api.Queue]))
	if backends := objects[api.Backend]; len(backends) > 0 {
		fmt.Fprintf(table, "backends\t%s\n", names(backends))
	}
	fmt.Fprintf(table, "jobs\t%s\n", strings.TrimSpace(server.Attributes.Get(config.AttrStateCount)))
	// A server of an earlier release has no history.
	if state, err := client.HistoryState(ctx); err == nil && (state.Problem != "" || state.Loading) {
		fmt.Fprintf(table, "history\t%s\n", describeHistory(state))
	}
	if door, err := client.TorqueDoor(ctx); err == nil && door.Problem != "" {
		fmt.Fprintf(table, "libtorque\tnot served: %s\n", door.Problem)
	}
	return table.Flush()
}

func describeHistory(state *api.HistoryState) string {
	switch {
	case state.Problem != "":
		return state.Problem + ". Jobs go on, and their records wait"
	case state.Loading:
		return "older jobs are being loaded from the accounting logs"
	}
	return "finished jobs are kept for " + text.Count(state.Days, "day")
}

func names(objects []api.Object) string {
	var list []string
	for _, object := range objects {
		list = append(list, object.Name)
	}
	return cmp.Or(strings.Join(list, ", "), "none")
}

func hasState(node api.Object, state string) bool {
	return slices.Contains(node.Attributes.Members(config.AttrState), state)
}

// summarizeNodes names the nodes of a small cluster, and of a large one those that are out of service.
func summarizeNodes(nodes []api.Object) string {
	const mostNamed = 8
	var out []api.Object
	for _, node := range nodes {
		if hasState(node, "down") || hasState(node, "offline") {
			out = append(out, node)
		}
	}
	summary := names(nodes)
	if len(nodes) > mostNamed {
		summary = fmt.Sprintf("%d in all", len(nodes))
	}
	if len(out) > 0 {
		summary += fmt.Sprintf("; %d out of service, see 'pbsnodes -l'", len(out))
	}
	return summary
}
