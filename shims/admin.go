package shims

import (
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// statusRefused is the exit status of an administrator's command that the server refuses, whatever the reason.
const statusRefused = 2

// queueSwitch returns a command that sets one attribute of the queues that it is given.
func queueSwitch(attribute, value string) func(*call) int {
	change := api.Change{Name: attribute, Operator: "=", Value: value}
	return takes("", func(c *call, given givenOptions) (status int) {
		if len(given.operands) == 0 {
			return c.Usagef("name at least one queue, or @server for all")
		}
		for _, destination := range given.operands {
			if destination == "" || destination == "@" {
				return c.Usagef("a queue's name is empty")
			}
			if err := c.setQueues(destination, change); err != nil {
				status = statusRefused
				c.failOn(err, destination)
				if isOutage(err) {
					break
				}
			}
		}
		return status
	})
}

func (c *call) setQueues(destination string, change api.Change) error {
	name, err := c.queueOfDestination(destination)
	if err != nil {
		return err
	}
	names, err := c.expandName(api.Queue, name)
	if err != nil {
		return err
	}
	for _, name := range names {
		directive := &api.Directive{Command: api.Set, Kind: api.Queue, Name: name, Changes: []api.Change{change}}
		if err := c.configure(directive); err != nil {
			return err
		}
	}
	return nil
}

// expandName asks the server only about what stands for several objects: no name, or ":property".
func (c *call) expandName(kind api.Kind, name string) ([]string, error) {
	if kind == api.Server {
		return []string{""}, nil
	}
	if name != "" && name[0] != ':' {
		return []string{name}, nil
	}
	list, err := c.Client.Objects(c.Ctx, kind)
	if err != nil {
		return nil, err
	}
	objects, err := config.Pick(kind, list.Objects, name)
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names, err
}

func qterm(c *call, given givenOptions) int {
	if given.has("t") && given.value('t') != "quick" {
		return c.Usagef("illegal -t value %q: the only kind is quick, which leaves running jobs running", given.value('t'))
	}
	for _, server := range given.operands {
		if err := c.checkServer(server); err != nil {
			return c.FailWith(statusRefused, err)
		}
	}
	if err := c.Client.Shutdown(c.Ctx); err != nil {
		return c.FailWith(statusRefused, err)
	}
	return 0
}
