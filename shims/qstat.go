package shims

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// wideOptions are those that choose qstat's wide table.
const wideOptions = "airnsuGMRT"

func qstat(c *call) int {
	// Most of a long list is in use until the end. With fewer collections, 10,000 jobs take a quarter less time.
	debug.SetGCPercent(500)
	given, err := parseQstat(c.Args)
	if err != nil {
		for _, word := range c.Args {
			if slices.Contains([]string{"-j", "-g", "-xml", "-explain", "-pe"}, word) {
				err = gridengine.FrontEnd().OwnOption(word)
				break
			}
		}
		return c.Usagef("%v", err)
	}
	if len(given.operands) == 0 {
		given.operands = []string{""}
	}
	switch {
	case given.has("B"):
		return c.statServer(given)
	case given.has("qQ"):
		return c.statQueues(given)
	}
	return c.statJobs(given)
}

func parseQstat(args []string) (givenOptions, error) {
	given, err := parseGiven("acCefF:HiJln1pqrstTu:wxGMQRBW:", withShortXML(args))
	if err != nil {
		return given, err
	}
	for _, letters := range given.values('W') {
		more, err := siteOptions(letters)
		if err != nil {
			return given, err
		}
		given.options = append(given.options, more...)
	}
	return given, cmp.Or(given.atMostOne("airq"), given.atMostOne("GM"), given.atMostOne("qQB"),
		given.excludes("f", "airnsGMRqTp"), given.excludes("QB", wideOptions), given.excludes("qQB", "nsuRxHJTp"),
		given.excludes("p", wideOptions),
		given.needs("1", "nf"), given.needs("F", "f"), given.jsonOnly(), given.needValues("u"))
}

// siteOptions reads the value of -W, which is POSIX's way to give the options that POSIX lacks.
func siteOptions(value string) ([]getopt.Option, error) {
	letters, users, byUser := strings.Cut(value, "u")
	var options []getopt.Option
	for _, letter := range strings.ReplaceAll(letters, " ", "") {
		if !strings.ContainsRune(wideOptions+"q", letter) {
			return nil, fmt.Errorf("illegal -W value %q: it takes the letters %sq", value, wideOptions)
		}
		options = append(options, getopt.Option{Letter: byte(letter)})
	}
	if byUser {
		options = append(options, getopt.Option{Letter: 'u', Value: users})
	}
	return options, nil
}

func sizeUnitOf(given givenOptions) view.SizeUnit {
	switch {
	case given.has("G"):
		return view.Gigabytes
	case given.has("M"):
		return view.Megawords
	}
	return view.SizeUnit{}
}

func (c *call) statServer(given givenOptions) (status int) {
	server, err := c.serverObject()
	if err != nil {
		return c.Fail(err)
	}
	var shown []api.Object
	for _, name := range given.operands {
		if err := c.checkServer(strings.TrimPrefix(name, "@")); err != nil {
			status = cmp.Or(status, c.Fail(err))
		} else {
			shown = append(shown, server)
		}
	}
	return cmp.Or(status, c.showObjects(given, api.Server, server.Name, shown))
}

func (c *call) statQueues(given givenOptions) (status int) {
	queues, err := c.Client.Objects(c.Ctx, api.Queue)
	if err != nil {
		return c.Fail(err)
	}
	var shown []api.Object
	for _, destination := range given.operands {
		var picked []api.Object
		name, err := c.queueOfDestination(destination)
		if err == nil {
			picked, err = config.Pick(api.Queue, queues.Objects, name)
		}
		if err != nil {
			status = cmp.Or(status, c.Fail(err))
		}
		shown = append(shown, picked...)
	}
	return cmp.Or(status, c.showObjects(given, api.Queue, queues.Server, shown))
}

func (c *call) showObjects(given givenOptions, kind api.Kind, server string, objects []api.Object) int {
	switch {
	case len(objects) == 0:
	case given.has("F"):
		if err := view.ObjectsJSON(c.Stdout, view.Stamp{Time: time.Now(), Server: server}, kind, objects); err != nil {
			return c.Fail(err)
		}
	case given.has("f"):
		for _, object := range objects {
			view.FullObject(c.Stdout, kind, object, !given.has("1w"))
		}
	case given.has("B"):
		view.ServerCounts(c.Stdout, objects)
	case given.has("Q"):
		view.QueueCounts(c.Stdout, objects)
	default:
		view.QueueLimits(c.Stdout, server, objects, sizeUnitOf(given))
	}
	return 0
}
