package shims

import (
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// statusRefused is the exit status of an administrator's command that the server refuses, whatever the reason.
const statusRefused = 2

func adminCommands() []command {
	return append(reservationCommands(), []command{
		{"qmgr", runQmgr}, {"qterm", qterm},
		{"qenable", queueSwitch(config.AttrEnabled, "True")}, {"qdisable", queueSwitch(config.AttrEnabled, "False")},
		{"qstart", queueSwitch(config.AttrStarted, "True")}, {"qstop", queueSwitch(config.AttrStarted, "False")},
	}...)
}

// queueSwitch returns a command that sets one attribute of the queues that it is given.
func queueSwitch(attribute, value string) func(*call) int {
	change := api.Change{Name: attribute, Operator: "=", Value: value}
	return func(c *call) (status int) {
		given, err := parseGiven("", c.args)
		if err != nil {
			return c.usageFailed("%v", err)
		}
		if len(given.operands) == 0 {
			return c.usageFailed("name at least one queue, or @server for all")
		}
		for _, destination := range given.operands {
			if destination == "" || destination == "@" {
				return c.usageFailed("a queue's name is empty")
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
	}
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
		if err := c.configure(
			&api.Directive{Command: api.Set, Kind: api.Queue, Name: name, Changes: []api.Change{change}}); err != nil {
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
	list, err := c.client.Objects(c.ctx, kind)
	if err != nil {
		return nil, err
	}
	objects, err := pickObjects(kind, list.Objects, name)
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names, err
}

func qterm(c *call) int {
	given, err := parseGiven("lt:", c.args)
	if err != nil {
		return c.usageFailed("%v", err)
	}
	if given.has("t") && given.value('t') != "quick" {
		return c.usageFailed("illegal -t value %q: the only kind is quick, which leaves running jobs running",
			given.value('t'))
	}
	for _, server := range given.operands {
		if err == nil {
			err = c.checkServer(server)
		}
	}
	if err == nil {
		err = c.client.Shutdown(c.ctx)
	}
	if err != nil {
		c.fail(err)
		return statusRefused
	}
	return 0
}
