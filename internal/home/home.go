// Package home names the files in a cluster's state folder, $PBSGATE_HOME.
package home

import (
	"os"
	"path/filepath"
)

// Variable is the environment variable that names the state folder.
const Variable = "PBSGATE_HOME"

// System is the state folder of a cluster that root runs.
const System Dir = "/var/lib/pbsgate"

// Dir is the absolute path of a state folder.
type Dir string

// ForServer returns the folder in which this user's cluster keeps its state.
func ForServer() Dir {
	if named := os.Getenv(Variable); named != "" {
		if absolute, err := filepath.Abs(named); err == nil {
			named = absolute
		}
		return Dir(named)
	}
	if os.Geteuid() == 0 {
		return System
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		base = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	return Dir(filepath.Join(base, "pbsgate"))
}

// ForClient returns the folder of the cluster that this user's commands talk to: the named one, else their own if
// it is up or has crashed, else the system's if there is one. A crash must not send jobs to another cluster.
func ForClient() Dir {
	own := ForServer()
	if os.Getenv(Variable) != "" || exists(own.PIDFile()) || !exists(string(System)) {
		return own
	}
	return System
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (d Dir) join(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Socket is where the server answers.
func (d Dir) Socket() string { return d.join("server.sock") }

// PIDFile holds the server's process id, and is locked while the server runs.
func (d Dir) PIDFile() string { return d.join("server.pid") }

// ServerLog is the log of a server that runs in the background.
func (d Dir) ServerLog() string { return d.join("server.log") }

// Private is the folder that only the server's owner may read.
func (d Dir) Private() string { return d.join("server_priv") }

// Database holds the configuration and the jobs.
func (d Dir) Database() string { return d.join("server_priv", "server.db") }

// Accounting is the folder of the daily accounting files.
func (d Dir) Accounting() string { return d.join("server_priv", "accounting") }

// ClientConfig is the site's torque.cfg, which qsub reads.
func (d Dir) ClientConfig() string { return d.join("torque.cfg") }

// Shims is a folder of links to the commands, for jobs that would not find them otherwise.
func (d Dir) Shims() string { return d.join("bin") }

// Nodes holds one folder for each local node.
func (d Dir) Nodes() string { return d.join("nodes") }

// Node is the folder of one local node.
func (d Dir) Node(name string) string { return d.join("nodes", name) }
