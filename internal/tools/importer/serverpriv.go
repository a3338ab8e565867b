package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

const useDump = "start the old pbs_server on a copy of its home, and save qmgr -c 'print server'"

// readXML returns nil, with a finding, unless the file is a sound element of the given name.
func (im *importer) readXML(path, content, root string) *savedObject {
	saved, err := parseXML(content)
	switch {
	case err != nil:
		im.note(place{path, err.Line}, translate.Refused, "the file",
			"it is not sound XML ("+err.Msg+"), so nothing in it is carried over; mend it, or copy it again")
	case !strings.EqualFold(saved.name, root):
		im.note(place{path, saved.line}, translate.Refused, "the file",
			"it does not begin with <"+root+">, so nothing in it is carried over; copy it again")
	default:
		return saved
	}
	return nil
}

func isBinary(content string) bool { return strings.ContainsRune(content, 0) }

func (im *importer) readServerDB(path, content string) {
	var saved *savedObject
	if isBinary(content) {
		im.note(place{file: path}, translate.Ignored, "serverdb", "it is binary, as before Torque 2.5, and is not read; "+
			"if there is no dump, "+useDump)
	} else {
		saved = im.readXML(path, content, "server_db")
	}
	if saved == nil {
		return
	}
	next := saved.part("nextjobid")
	if number, err := strconv.ParseInt(next.text, 10, 64); err == nil {
		im.next.raise(number, path)
	} else {
		im.note(place{path, next.line}, translate.Ignored, "nextjobid",
			"it is not a number; the dump and the accounting logs give the next job number")
	}
	if im.knowsServer {
		return
	}
	im.knowsServer = true
	im.takeSaved(path, api.Server, "", saved)
	for _, name := range []string{
		config.AttrACLHosts, "acl_users", config.AttrACLRoots, config.AttrManagers, config.AttrOperators,
	} {
		im.readAccessList(filepath.Join(filepath.Dir(path), "acl_svr", name), api.Server, "", name, saved)
	}
}

// readQueueFiles leaves the queues of a dump as they are.
func (im *importer) readQueueFiles() error {
	for _, path := range im.Sources.paths[queueFiles] {
		data, err := siteconfig.ReadFile(path)
		if err != nil {
			return err
		}
		saved := im.parseQueueFile(path, data)
		if saved == nil {
			continue
		}
		name := cmp.Or(saved.part("name").text, filepath.Base(path))
		if im.config.Queue(name) != nil {
			im.note(place{file: path}, translate.Exact, "queue "+name, "a dump or an earlier file has this queue, and counts")
		} else if im.create(place{path, saved.line}, api.Queue, name) {
			im.takeSaved(path, api.Queue, name, saved)
			for _, list := range []string{config.AttrACLHosts, "acl_users", "acl_groups"} {
				im.readAccessList(filepath.Join(filepath.Dir(path), "..", list, name), api.Queue, name, list, saved)
			}
		}
	}
	return nil
}

func (im *importer) parseQueueFile(path string, data []byte) *savedObject {
	if content := string(text.Clean(data)); !isBinary(content) {
		return im.readXML(path, content, "queue")
	}
	saved := parseBinaryQueue(data)
	if saved == nil {
		im.note(place{file: path}, translate.Refused, "the file",
			"it is binary, and either damaged or not from a 64-bit server, so its queue is not carried over; "+useDump)
	}
	return saved
}

// savedStatus is what pbs_server saves besides its settings.
var savedStatus = []string{
	config.AttrServerState, config.AttrTotalJobs, config.AttrStateCount, config.AttrPBSVersion, "mtime", "net_counter",
	"resources_assigned",
}

func (im *importer) takeSaved(path string, kind api.Kind, object string, saved *savedObject) {
	attributes := slices.DeleteFunc(slices.Clone(saved.part("attributes").parts),
		func(a *savedObject) bool { return slices.Contains(savedStatus, strings.ToLower(a.name)) })
	// A queue can be enabled only once it is complete.
	if i := slices.Index(attributes, saved.part("attributes").part(config.AttrEnabled)); i >= 0 {
		enabled := attributes[i]
		attributes = append(slices.Delete(attributes, i, i+1), enabled)
	}
	for _, a := range attributes {
		if a.parts == nil && a.text != "" {
			im.take(place{path, a.line}, kind, object, api.Change{Name: a.name, Operator: "=", Value: a.text})
		}
		for _, resource := range a.parts {
			im.set(place{path, resource.line}, kind, object, a.name+"."+resource.name, resourceValue(resource))
		}
	}
}

// resourceValue writes a time as qmgr printed it. It was saved in seconds.
func resourceValue(resource *savedObject) string {
	seconds, err := strconv.ParseUint(resource.text, 10, 32)
	if err != nil || !slices.Contains([]string{"walltime", "cput", "pcput"}, resource.name) {
		return resource.text
	}
	return translate.FormatTime(time.Duration(seconds) * time.Second)
}

// readAccessList reads a list that the object's own file lacks. Torque kept those apart while that file was binary.
func (im *importer) readAccessList(path string, kind api.Kind, object, name string, saved *savedObject) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || saved.part("attributes").part(name).text != "" ||
		(err == nil && !info.Mode().IsRegular()) {
		return
	}
	data, err := siteconfig.ReadFile(path)
	if err != nil {
		im.note(place{file: path}, translate.Refused, name, err.Error())
		return
	}
	for at, member := range settingsIn(path, string(text.Clean(data))) {
		im.add(at, kind, object, name, member)
		if saved.line > 0 {
			im.note(place{file: path}, translate.Approximated, name,
				"it is carried over, but the XML has no such list, so it may be left from an older Torque; check it")
		}
	}
}
