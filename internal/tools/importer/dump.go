package importer

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/translate"
)

var (
	proseLine = regexp.MustCompile(
		`(?i)^(\s*set\s+(?:server|node\s+\S+)\s+(?:comment|note|status|mail_\w+_fmt)\s*\+?=)\s*(.*?)\s*$`)
	quotedValue = regexp.MustCompile(`^(?:"[^"]*"|'[^']*')$`)
)

// quoteProse makes the whole rest of a line the value of free text, which Torque prints bare even if it holds ; or #.
func (im *importer) quoteProse(path, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		parts := proseLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		value := parts[2]
		if quotedValue.MatchString(value) {
			value = value[1 : len(value)-1]
		}
		if !utf8.ValidString(value) {
			value = strings.ToValidUTF8(value, "?")
			im.note(place{path, i + 1}, translate.Approximated, value,
				"bytes that are not UTF-8 became ?; convert the file with iconv to keep them")
		}
		lines[i] = parts[1] + " $" + strconv.Quote(value)
	}
	return strings.Join(lines, "\n")
}

func (im *importer) readDump(path, text string) {
	previous := 0
	for s, err := range qmgr.Parse(im.quoteProse(path, text)) {
		at := place{path, s.Line}
		switch {
		case s.Line == previous:
			im.note(at, translate.Refused, s.Text,
				"a dump has one directive on a line, so this is part of a value; put the value in quotes")
		case err != nil:
			im.note(at, translate.Refused, s.Text, err.Error())
		case (s.Verb != qmgr.Create && s.Verb != qmgr.Set) || s.Kind == api.Backend || s.Kind == api.Reservation,
			s.Kind != api.Server && len(s.Names) == 0:
			im.note(at, translate.Refused, s.Text,
				"Torque's print server writes no such directive; add it to the script if it is meant")
		case s.Kind == api.Server:
			im.takeStatement(at, s, "")
		default:
			for _, name := range s.Names {
				im.takeStatement(at, s, name.Object)
			}
		}
		previous = s.Line
	}
}

func (im *importer) takeStatement(at place, s qmgr.Statement, object string) {
	if s.Verb == qmgr.Create && !im.create(at, s.Kind, object) {
		return
	}
	im.knowsServer = im.knowsServer || s.Kind == api.Server
	for _, c := range s.Changes {
		im.take(at, s.Kind, object, c)
	}
}

// take applies a setting of the old server's.
func (im *importer) take(at place, kind api.Kind, object string, c api.Change) {
	name := strings.ToLower(c.Name)
	number, err := strconv.ParseInt(c.Value, 10, 64)
	switch {
	case kind == api.Server && name == config.AttrNextJobNumber && err == nil:
		im.next.raise(number, at.String())
	case kind == api.Node && name == config.AttrState && c.Operator != "-=":
		im.takeState(at, object, c.Value)
	default:
		im.change(at, kind, object, c)
	}
}

// relay passes on a finding of the configuration's. What the server would only keep and print is left out of the
// script.
func (im *importer) relay(at place, kind api.Kind, f translate.Finding) {
	if f.Cause == translate.OnlyStored {
		f.Reason = adviceOnAttribute(f.Attribute)
	}
	if f.Level != translate.Exact {
		im.note(at, f.Level, string(kind)+" "+f.Subject, f.Reason)
	}
}

// review reports settings that load as they are, and may still not do what they did.
func (im *importer) review() {
	server := &im.config.Server
	at := func(kind api.Kind, object, name string) place { return im.places[attributeKey{kind, object, name}] }
	if (im.knowsServer || len(im.config.Queues) > 0) && !server.Scheduling.Value {
		im.note(at(api.Server, "", config.AttrScheduling), translate.Approximated, "server scheduling",
			"Maui and Moab start jobs although it is not True, but pbsgate does not; "+
				"set server scheduling = True when jobs are to run")
	}
	if server.HostACLEnabled.Value {
		im.note(at(api.Server, "", config.AttrACLHostEnable), translate.Approximated, "server acl_host_enable",
			"add the new server's host to acl_hosts if it has a new name")
	}
	if name := server.DefaultQueue; name != "" && im.config.Queue(name) == nil {
		im.note(at(api.Server, "", config.AttrDefaultQueue), translate.Approximated, "server default_queue",
			"the dump has no queue "+name+"; create it")
	}
	for _, q := range im.config.Queues {
		if len(q.HostACL) > 0 && !q.HostACLEnabled.Value && len(q.Hosts) == 0 {
			im.note(at(api.Queue, q.Name, config.AttrACLHosts), translate.Exact, "queue acl_hosts",
				"as under Maui, the queue's jobs run only on the nodes among these; unset it if they should not")
		}
		for _, destination := range q.Destinations {
			if name, _, remote := strings.Cut(destination, "@"); remote || im.config.Queue(name) == nil {
				im.note(at(api.Queue, q.Name, config.AttrRouteDestinations), translate.Approximated,
					"route_destinations "+destination, "jobs are routed only to this server's queues; name one of them, without @")
			}
		}
	}
	for _, path := range im.Sources.paths[uncarried] {
		im.note(place{file: path}, translate.Ignored, filepath.Base(path), adviceOnFile(filepath.Base(path)))
	}
}
