package importer

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Kind is a kind of old file. The exported ones are spelled as the flags that name them.
type Kind string

// The kinds that a caller may name.
const (
	Dump         Kind = "dump"
	Nodes        Kind = "nodes"
	Scheduler    Kind = "maui-cfg"
	ClientConfig Kind = "torque-cfg"
	MomConfig    Kind = "mom-config"
	Accounting   Kind = "accounting"
)

const (
	nodeDump    Kind = "dump of nodes"
	nodeStates  Kind = "node_status"
	nodeNotes   Kind = "node_note"
	serverDB    Kind = "serverdb"
	queueFiles  Kind = "queue"
	nodeListing Kind = "output of pbsnodes"
	jobFiles    Kind = "job files"
	siteScript  Kind = "script"
	// uncarried files have no counterpart.
	uncarried Kind = "other"
)

const (
	headBytes = 256 << 10
	// maxDepth reaches DIR/torque/server_priv/nodes.
	maxDepth = 3
)

// Sources is the files of an old server.
type Sources struct {
	paths map[Kind][]string
	// passedOver are of a kind for which there is a better file.
	passedOver []string
}

// Find looks through a copy of Torque's home, or a flat folder, for each kind of file that is not among those named.
// A file's name counts before its content. Two files that could both be the one are an error.
func Find(dir string, named map[Kind][]string) (*Sources, error) {
	byName, byContent, err := survey(dir)
	if err != nil {
		return nil, err
	}
	s := &Sources{paths: map[Kind][]string{}}
	for _, found := range []map[Kind][]string{byContent, byName, named} {
		for kind, paths := range found {
			if len(paths) > 0 {
				s.replace(kind, paths)
			}
		}
	}
	if len(named[Dump]) > 0 {
		s.replace(nodeDump, nil)
	}
	for _, kind := range []Kind{Dump, Nodes, Scheduler, ClientConfig, MomConfig} {
		if paths := s.paths[kind]; len(paths) > 1 && len(named[kind]) == 0 {
			return nil, fmt.Errorf("%q and %q are files of the same kind; name the one to read with --%s", paths[0], paths[1],
				kind)
		}
	}
	if len(s.paths) == 0 {
		return nil, fmt.Errorf("%s holds none of Torque's files; give a copy of its home, such as /var/spool/torque", dir)
	}
	return s, nil
}

func (s *Sources) replace(kind Kind, paths []string) {
	s.passedOver, s.paths[kind] = append(s.passedOver, s.paths[kind]...), paths
}

func (s *Sources) isUsed(path string) bool {
	isSame := func(used string) bool { return filepath.Clean(used) == path }
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(s.paths))...), isSame)
}

func survey(dir string) (byName, byContent map[Kind][]string, err error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, nil, err
	} else if !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is not a folder; give the one that holds Torque's files", dir)
	}
	byName, byContent = map[Kind][]string{}, map[Kind][]string{}
	var visit func(folder string, depth int) error
	visit = func(folder string, depth int) error {
		entries, err := os.ReadDir(folder)
		if err != nil || isEarlierOutput(folder, depth) {
			return err
		}
		for _, entry := range entries {
			path, name := filepath.Join(folder, entry.Name()), strings.ToLower(entry.Name())
			info, err := os.Stat(path)
			switch kind := kindByName(name, filepath.Base(folder), info); {
			case kind == queueFiles && (isLeftover(name) || filepath.Ext(name) == ".new"):
			case kind != "":
				byName[kind], err = append(byName[kind], path), nil
			case err != nil || isLeftover(name):
				err = nil
			case info.IsDir() && (depth < maxDepth || (depth == maxDepth && name == "queues")) && !isBulkFolder(name):
				err = visit(path, depth+1)
			case info.Mode().IsRegular():
				kind, err = kindByContent(path)
				if kind != "" {
					byContent[kind] = append(byContent[kind], path)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return byName, byContent, visit(dir, 1)
}

func isEarlierOutput(folder string, depth int) bool {
	head, _ := headOf(filepath.Join(folder, ScriptName))
	return depth > 1 && strings.HasPrefix(head, scriptMark)
}

func isLeftover(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{".bak", ".old", ".orig", ".dist", ".rpmnew", ".rpmsave", ".lock", ".key"},
			filepath.Ext(name))
}

// isBulkFolder is true of the folders that hold users' files and daemons' logs, neither of which is configuration.
func isBulkFolder(name string) bool {
	names := strings.Fields(`accounting spool undelivered checkpoint aux jobs arrays credentials disallowed_types
		hostlist log stats traces tools`)
	return strings.HasSuffix(name, "_logs") || strings.HasPrefix(name, "acl_") || slices.Contains(names, name)
}

// describe says which files are used, and what is lost with each that is missing.
func (s *Sources) describe() []string {
	var used, missing []string
	dumpLoss := "no queues or server settings; save one with qmgr -c 'print server'"
	switch hasQueues, hasServer := len(s.paths[queueFiles]) > 0, len(s.paths[serverDB]) > 0; {
	case hasQueues && hasServer:
		dumpLoss = ""
	case hasQueues:
		dumpLoss = "no server settings; add server_priv/serverdb"
	case hasServer:
		dumpLoss = "no queues; add server_priv/queues"
	}
	for _, k := range []struct {
		kind       Kind
		what, loss string
	}{
		{Dump, "the server's dump", dumpLoss},
		{queueFiles, "the queues that no dump has", ""},
		{serverDB, "the job count, and the server's settings if no dump has them", ""},
		{nodeDump, "a dump of nodes", ""},
		{Nodes, "the nodes file", "only the nodes of a dump"},
		{nodeListing, "a list of nodes from pbsnodes", ""},
		{nodeStates, "the nodes' states", ""},
		{nodeNotes, "the nodes' notes", ""},
		{Scheduler, "the scheduler's settings", "pbsgate's own policy, with fair share and backfill"},
		{ClientConfig, "qsub's settings", "no submit filter"},
		{MomConfig, "the nodes' settings", "no health check"},
		{siteScript, "prologue and epilogue", ""},
		{Accounting, "the accounting logs", "no past use for fair share"},
		{jobFiles, "the numbers of the jobs left", ""},
	} {
		switch paths := s.paths[k.kind]; {
		case len(paths) > 4:
			used = append(used, fmt.Sprintf("Used for %s: %s and %d more", k.what, paths[0], len(paths)-1))
		case len(paths) > 0:
			used = append(used, fmt.Sprintf("Used for %s: %s", k.what, strings.Join(paths, ", ")))
		case k.loss != "":
			missing = append(missing, fmt.Sprintf("Missing: %s (--%s), so there will be %s", k.what, k.kind, k.loss))
		}
	}
	if unread := slices.DeleteFunc(slices.Sorted(slices.Values(s.passedOver)), s.isUsed); len(unread) > 0 {
		used = append(used, "Not read, since another file of its kind is: "+strings.Join(unread, ", "))
	}
	return append(used, missing...)
}
