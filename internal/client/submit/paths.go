package submit

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// under does not clean the path: Torque shows it as written, and ".." after a link is not the folder before it.
func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// FileCause returns why a file cannot be used, in the C library's words.
func FileCause(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

// replaceStart puts dir in place of a path's first element, if that is one of names.
func replaceStart(path, dir string, names ...string) string {
	if first, _, _ := strings.Cut(path, "/"); dir != "" && slices.Contains(names, first) {
		return dir + path[len(first):]
	}
	return path
}

// outputPath reads the value of -o or -e.
func (d *draft) outputPath(text string) (string, error) {
	if text == "" {
		return "", errors.New("write [HOST:]PATH")
	}
	host, path, found := strings.Cut(text, ":")
	if !found || !madeOf(strings.ToLower(host), "abcdefghijklmnopqrstuvwxyz0123456789._-") {
		host, path = "", strings.TrimPrefix(text, ":")
	}
	path = replaceStart(path, d.getenv("HOME"), "~", "$HOME")
	if host != "" {
		return host + ":" + path, nil
	}
	switch name, whole := leadingVariable(path); {
	case whole && (name == "HOME" || name == "PBS_O_WORKDIR" || name == "PBS_O_HOME"):
		return path + "/", nil
	case name != "" && !whole && !d.isRelative(name):
		return path, nil
	}
	relative := !filepath.IsAbs(path)
	path = under(cmp.Or(d.startDir.value, d.Dir), path)
	if !strings.HasSuffix(path, "/") && isFolder(path) {
		path += "/"
	}
	if relative {
		d.job.Written.Relative = append(d.job.Written.Relative, path)
	}
	return path, nil
}

// leadingVariable returns NAME if a path's first element is $NAME or ${NAME}, and whether that is the whole path.
func leadingVariable(path string) (name string, whole bool) {
	first, _, more := strings.Cut(path, "/")
	name, found := strings.CutPrefix(first, "$")
	if strings.HasPrefix(name, "{") && strings.HasSuffix(name, "}") {
		name = name[1 : len(name)-1]
	}
	if !found || !isIdentifier(name) {
		return "", false
	}
	return name, !more
}

// isRelative reports whether a variable is known to hold a name, not an absolute path, when the job runs.
func (d *draft) isRelative(name string) bool {
	switch name {
	case "PBS_JOBID", "PBS_JOBNAME", "PBS_ARRAYID", "PBS_ARRAY_INDEX", "PBS_QUEUE", "PBS_O_LOGNAME", "USER", "LOGNAME":
		return true
	}
	for _, v := range slices.Backward(d.variables) {
		if v.name == name {
			return !filepath.IsAbs(v.value)
		}
	}
	return false
}

// noteOutput warns of the output files that will not appear where the user expects them.
func (d *draft) noteOutput() {
	for _, stream := range []struct{ name, option, joinedBy, other string }{
		{pbs.AttrOutputPath, "-o ", "eo", pbs.AttrErrorPath},
		{pbs.AttrErrorPath, "-e ", "oe", pbs.AttrOutputPath},
	} {
		setting := d.get(stream.name)
		path := string(setting.Value)
		folder, _ := filepath.Split(path)
		switch {
		case path == "":
		case string(d.get(pbs.AttrJoinPath).Value) == stream.joinedBy:
			if setting.Value != d.get(stream.other).Value {
				d.ignoreOption(setting.Position, setting.Name, stream.option+path,
					"-j "+stream.joinedBy+" sends this stream to the other file")
			}
		case !d.Offline && filepath.IsAbs(folder) && !strings.ContainsAny(folder, "$^") && !isFolder(folder):
			d.addFinding(translate.Finding{
				Level: translate.Approximated, Position: setting.Position, Subject: stream.option + path,
				Reason:    "the folder " + folder + " does not exist; create it before the job ends",
				Attribute: setting.Name,
			})
		}
	}
}

// folder makes the value of -d, -D or -w absolute. Only the last one of each has to exist.
func (d *draft) folder(o option) (option, error) {
	if o.value == "" {
		return option{}, errors.New("write the path of a folder")
	}
	path := replaceStart(o.value, d.getenv("HOME"), "~", "$HOME", "${HOME}")
	path = replaceStart(path, d.Dir, "$PWD", "${PWD}", "$PBS_O_WORKDIR", "${PBS_O_WORKDIR}")
	o.value = filepath.Clean(under(d.Dir, path))
	return o, nil
}

func (d *draft) checkFolders() error {
	for _, o := range []option{d.startDir, d.workDir} {
		if o.value == "" || d.skipFolders {
			continue
		}
		info, err := os.Stat(o.value)
		if err == nil && !info.IsDir() {
			err = syscall.ENOTDIR
		}
		if err != nil {
			return o.refuse(errors.New(FileCause(err) + "; create the folder or name another"))
		}
	}
	if d.rootDir.value != "" && d.rootDir.value != "/" {
		d.ignoreOption(d.rootDir.at, "-D", d.rootDir.String(),
			"the job gets PBS_O_ROOTDIR, but its root folder is not changed")
	}
	return nil
}

// shellList reads "shell[@host],...", and looks up a shell that is given by its name alone.
func (d *draft) shellList(text string) (string, error) {
	list, err := nameList(text)
	if err != nil {
		return "", errors.New("write the path of a shell, without arguments")
	}
	shells := strings.Split(list, ",")
	for i, entry := range shells {
		shell, _, _ := strings.Cut(entry, "@")
		path := d.findProgram(shell)
		if path == "" && !d.Offline {
			return "", errors.New(shell + " is not in PATH; write the shell's full path")
		}
		shells[i] = cmp.Or(path, "/bin/"+shell) + entry[len(shell):]
	}
	return strings.Join(shells, ","), nil
}

// findProgram returns a program's absolute path, or nothing if a bare name is not in PATH.
func (d *draft) findProgram(name string) string {
	if strings.Contains(name, "/") {
		return under(d.Dir, name)
	}
	for _, dir := range filepath.SplitList(cmp.Or(d.getenv("PATH"), "/usr/bin:/bin")) {
		if path := filepath.Join(under(d.Dir, dir), name); isExecutable(path) {
			return path
		}
	}
	return ""
}
