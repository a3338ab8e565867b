package importer

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
)

// kindByName takes a nil info for a link that leads nowhere.
func kindByName(name, parent string, info fs.FileInfo) Kind {
	switch {
	case parent == "queues" && info != nil && info.Mode().IsRegular():
		return queueFiles
	case info == nil || info.Mode().IsRegular():
	case info.IsDir() && name == "accounting" && parent != "sched_priv":
		return Accounting
	case info.IsDir() && parent == "server_priv" && (name == "jobs" || name == "arrays"):
		return jobFiles
	default:
		return ""
	}
	switch name {
	case "nodes", "node_status", "node_note", "serverdb":
		return Kind(name)
	case "maui.cfg", "moab.cfg":
		return Scheduler
	case "torque.cfg":
		return ClientConfig
	case "config", "mom_config", "mom.config":
		return MomConfig
	}
	switch {
	case isRunHere(name):
		return siteScript
	case adviceOnFile(name) != "":
		return uncarried
	}
	return ""
}

func lineStarting(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*(?:` + pattern + `)`)
}

var signatures = []struct {
	kind Kind
	line *regexp.Regexp
}{
	{Dump, lineStarting(`set\s+server\s|create\s+queue\s`)},
	{nodeDump, lineStarting(`create\s+node\s`)},
	{queueFiles, lineStarting(`<queue>`)},
	{serverDB, lineStarting(`<server_db>`)},
	{nodeListing, lineStarting(`[\w.-]+\s*\n\s*state\s*=|(?:<\?xml.*>\s*)?<Data>\s*<Node>|` +
		`[\w.-]+[\t\pZ]+(?:[a-z-]+,)*offline(?:,|[\t\pZ]*$|[\t\pZ]{2})`)},
	{Scheduler, lineStarting(`(?:RM|SCHED|USER|CLASS)CFG\[|(?:ADMIN1|RMPOLLINTERVAL|BACKFILLPOLICY|FSPOLICY)\s`)},
	{MomConfig, lineStarting(`\$(?:pbsserver|usecp|logevent|node_check_script)\s`)},
	{ClientConfig, lineStarting(`(?:SUBMITFILTER|QSUBSLEEP|VALIDATEGROUP)\s`)},
	{Nodes, lineStarting(`\w[\w.\[\]-]*[ \t]+np=\d`)},
}

func kindByContent(path string) (Kind, error) {
	head, err := headOf(path)
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(head, scriptMark) || strings.HasPrefix(head, "#!"):
		return "", nil
	case isLogName(filepath.Base(path)):
		return Accounting, nil
	}
	for _, s := range signatures {
		if s.line.MatchString(head) {
			return s.kind, nil
		}
	}
	if accounting.Recognize(head) {
		return Accounting, nil
	}
	return "", nil
}

func isLogName(name string) bool {
	day := strings.TrimSuffix(name, ".gz")
	return len(day) == len("20060102") && strings.Trim(day, "0123456789") == ""
}

func headOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	return string(text.Clean(head)), err
}
