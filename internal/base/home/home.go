// Package home names the files in a cluster's state folder, $PBSGATE_HOME.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Variable is the environment variable that names the state folder.
const Variable = "PBSGATE_HOME"

// system is the state folder of a cluster that root runs.
const system Dir = "/var/lib/pbsgate"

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
		return system
	}
	base := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "state"))
	return Dir(filepath.Join(base, "pbsgate"))
}

// ForClient returns the folder of the cluster that this user's commands talk to: the named one, else their own if
// it is up or has crashed, else the system's if there is one. A crash must not send jobs to another cluster.
func ForClient() Dir {
	own := ForServer()
	if os.Getenv(Variable) != "" || Exists(own.PIDFile()) || Exists(own.Servers()) || !Exists(string(system)) {
		return own
	}
	return system
}

// Exists reports whether there is a file or folder at path that this user can see.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (d Dir) join(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Create makes the folders of a new cluster, and checks that an existing one is this user's. Root's can be entered by
// every user, since it holds the socket and their jobs' files.
func (d Dir) Create() error {
	shared := fs.FileMode(0o700)
	if os.Geteuid() == 0 {
		shared = 0o755
	}
	if err := os.MkdirAll(string(d), shared); err != nil {
		return err
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user; set %s to a folder of your own", d, Variable)
	}
	if Exists(d.Database()) || d.IsFront() {
		return nil
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s is shared with other users; set %s to a new folder inside it", d, Variable)
	}
	err = errors.Join(os.Chmod(string(d), shared), os.MkdirAll(d.Accounting(), 0o700))
	return errors.Join(err, os.MkdirAll(d.Nodes(), shared), os.Chmod(d.Nodes(), shared))
}

// Socket is where the server answers.
func (d Dir) Socket() string { return d.join("server.sock") }

// Dialect holds the server's attribute of that name, so that a command knows its dialect without a request.
func (d Dir) Dialect() string { return d.join("dialect") }

// NoteDialect writes that file if it says something else. Every user may read it, whatever the umask.
func (d Dir) NoteDialect(dialect string) error { return publish(d.Dialect(), dialect+"\n") }

// NoteLSFSettings writes lsf/lsf.conf in the same way. It has a folder of its own, since tools search that folder.
func (d Dir) NoteLSFSettings(lines []string) error {
	folder := d.join("lsf")
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o755)); err != nil {
		return err
	}
	return publish(filepath.Join(folder, "lsf.conf"), strings.Join(lines, "\n")+"\n")
}

func publish(path, text string) error {
	if noted, err := os.ReadFile(path); err == nil && string(noted) == text {
		return nil
	}
	fresh := path + ".new"
	if err := errors.Join(os.WriteFile(fresh, []byte(text), 0o644), os.Chmod(fresh, 0o644)); err != nil {
		return err
	}
	return os.Rename(fresh, path)
}

// PIDFile holds the server's process id, and is locked while the server runs.
func (d Dir) PIDFile() string { return d.join("server.pid") }

// ServerLog is the log of a server that runs in the background.
func (d Dir) ServerLog() string { return d.join("server.log") }

// Layout records the local nodes that pbsgate up keeps running.
func (d Dir) Layout() string { return d.join("cluster.json") }

// Database holds the configuration and the jobs.
func (d Dir) Database() string { return d.join("server_priv", "server.db") }

// History holds the jobs that have ended.
func (d Dir) History() string { return d.join("server_priv", "history.db") }

// Accounting is the folder of the daily accounting files.
func (d Dir) Accounting() string { return d.join("server_priv", "accounting") }

// Undelivered is the folder of records of the output that jobs on Slurm could not deliver.
func (d Dir) Undelivered() string { return d.join("server_priv", "undelivered") }

// ClientConfig is the site's torque.cfg, which qsub reads.
func (d Dir) ClientConfig() string { return d.join("torque.cfg") }

// Shims is a folder of links to the commands, for jobs that would not find them otherwise.
func (d Dir) Shims() string { return d.join("bin") }

// Nodes holds one folder for each local node.
func (d Dir) Nodes() string { return d.join("nodes") }

// Node is the folder of one local node.
func (d Dir) Node(name string) string { return d.join("nodes", name) }

// NodePIDFile is to a local node's daemon what [Dir.PIDFile] is to the server.
func (d Dir) NodePIDFile(name string) string { return d.join("nodes", name, "node.pid") }

// NodeLog is the log of a local node's daemon and of its supervisors.
func (d Dir) NodeLog(name string) string { return d.join("nodes", name, "node.log") }

// Private is the folder that only the server's owner may read.
func (d Dir) Private() string { return d.join("server_priv") }

// Membership is where a host that has joined a server keeps its key and certificate.
func (d Dir) Membership() string { return d.join("server_priv", "membership.json") }

// SocketMode opens root's socket to all users, and keeps anyone else's to them.
func SocketMode() fs.FileMode {
	if os.Geteuid() == 0 {
		return 0o666
	}
	return 0o600
}

// ReplaceFile writes a file so that a power cut leaves the old content or the new, and once it has returned, the new.
func ReplaceFile(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}
