package shims

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// serverObject returns the server with its attributes.
func (c *call) serverObject() (api.Object, error) {
	list, err := c.Client.Objects(c.Ctx, api.Server)
	if err != nil {
		return api.Object{}, err
	}
	return api.Object{Name: list.Server, Attributes: list.Objects[0].Attributes}, nil
}

// errOtherServer tells the refusal of another server's name from an outage, which has the same code.
var errOtherServer = errors.New("another server is named")

// checkServer refuses the name of any other server, so that nothing meant for it happens here.
func (c *call) checkServer(name string) error {
	if name == "" {
		return nil
	}
	server, err := c.serverObject()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // Without a host name, the other two names still count.
	if slices.ContainsFunc([]string{server.Name, host, "localhost"},
		func(own string) bool { return sameHost(name, own) }) {
		return nil
	}
	refusal := (&pbs.Error{Code: pbs.NoServer, Subject: name}).WithHint("the only server within reach is %s", server.Name)
	return fmt.Errorf("%w: %w", errOtherServer, refusal)
}

// sameHost lets either name go without its domain or port.
func sameHost(a, b string) bool {
	short := func(name string) string {
		if end := strings.IndexAny(name, ".:"); end >= 0 {
			return name[:end]
		}
		return name
	}
	return strings.EqualFold(short(a), short(b))
}

// queueOfDestination reads "queue", "queue@server" or "@server".
func (c *call) queueOfDestination(destination string) (string, error) {
	queue, server, _ := strings.Cut(strings.TrimSpace(destination), "@")
	return queue, c.checkServer(server)
}

// routingQueues returns the names of the queues that only pass jobs on.
func (c *call) routingQueues() ([]string, error) {
	queues, err := c.Client.Objects(c.Ctx, api.Queue)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, queue := range queues.Objects {
		if queue.Attributes.Get(config.AttrQueueType) == config.Route {
			names = append(names, queue.Name)
		}
	}
	return names, nil
}

// configure applies a directive and shows its findings.
func (c *call) configure(d *api.Directive) error {
	reply, err := c.Client.Configure(c.Ctx, d)
	if err != nil {
		return err
	}
	for _, finding := range reply.Findings {
		c.Notef("%s", finding)
	}
	return nil
}

// configureNodes applies directives for nodes, many to a request, and passes on each refusal with its node's name.
// It stops at an outage, and if asked at the first refusal.
func (c *call) configureNodes(directives []api.Directive, stopAtRefusal bool, refused func(node string, err error)) {
	for some := range slices.Chunk(directives, api.MaxDirectives) {
		if len(some) == 1 {
			if err := c.configure(&some[0]); err != nil {
				refused(some[0].Name, err)
			}
			return
		}
		reply, err := c.Client.ConfigureAll(c.Ctx, api.Batch{Directives: some, StopAtRefusal: stopAtRefusal})
		if err != nil {
			refused(some[0].Name, err)
			return
		}
		var noted []translate.Finding
		for _, result := range reply.Results {
			if result.Error != nil {
				refused(result.ID, result.Error.Refusal())
				if stopAtRefusal {
					return
				}
			}
			for _, finding := range result.Findings {
				if !slices.Contains(noted, finding) {
					noted = append(noted, finding)
					c.Notef("%s", finding)
				}
			}
		}
	}
}

// expandHosts reads words that are each a list of hosts with ranges.
func expandHosts(words []string) ([]string, error) {
	return hostrange.Expand(strings.Join(words, ","), hostrange.MaxHosts)
}

func isForeignNode(node api.Object) bool { return node.Attributes.Get(config.AttrBackend) != "" }

func isOutage(err error) bool { return err != nil && pbs.AsError(err).Code == pbs.NoServer }
