package submit

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// readConfig applies the site's torque.cfg, whose lines are "KEY value".
func (d *draft) readConfig() error {
	content, err := os.ReadFile(d.ConfigFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		// A host that reaches the server over the network may see its folder without being let in.
		d.ignore(translate.Position{}, d.ConfigFile, "the site's settings cannot be read: "+FileCause(err))
		return nil
	case err != nil:
		return errorf(StatusScript, "%s cannot be read - %s", d.ConfigFile, FileCause(err))
	}
	for i, line := range strings.Split(string(text.Clean(content)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.Replace(line, "=", " = ", 1))
		if len(words) == 0 {
			continue
		}
		value := strings.Trim(strings.TrimSpace(line)[len(words[0]):], " \t=")
		at := translate.Position{File: d.ConfigFile, Line: i + 1, Column: 1}
		if err := d.configure(strings.ToUpper(words[0]), value, at); err != nil {
			return errorAt(StatusScript, at, "%s %q: %v; tell the site's administrator", words[0], value, err)
		}
	}
	return nil
}

// CheckSetting says why a line of torque.cfg has no effect, if it has none, and fails if it would stop qsub.
func CheckSetting(key, value string) (ignored string, err error) {
	d := newDraft(Invocation{Offline: true})
	err = d.configure(key, value, translate.Position{})
	if len(d.findings) > 0 {
		ignored = whyIgnored(key)
	}
	return ignored, err
}

func (d *draft) configure(key, value string, at translate.Position) (err error) {
	switch key {
	case "SUBMITFILTER":
		d.filter, err = nonEmpty(value)
	case "CLIENTRETRY":
		d.job.Patience, err = seconds(value)
	case "QSUBSLEEP":
		var pause time.Duration
		pause, err = seconds(value)
		if !d.Offline {
			time.Sleep(pause)
		}
	case "DEFAULTCKPT":
		value, err = checkpoint(value)
		d.set(pbs.AttrCheckpoint, value, at)
	case "RERUNNABLEBYDEFAULT":
		value, err = boolean(value)
		d.set(pbs.AttrRerunable, value, at)
	case "FAULT_TOLERANT_BY_DEFAULT":
		value, err = boolean(value)
		d.set(pbs.AttrFaultTolerant, value, at)
	case "VALIDATEPATH":
		value, err = boolean(value)
		d.skipFolders = d.Offline || value == "False"
	default:
		d.ignore(at, key, whyIgnored(key)+"; remove the line")
	}
	return err
}

func whyIgnored(key string) string {
	switch key {
	case "VALIDATEGROUP", "QSUBSENDUID", "QSUBSENDGROUPLIST":
		return "the server always learns the user and checks the group by itself"
	case "SERVERHOST", "QSUBHOST", "HOST_NAME_SUFFIX", "TRQ_IFNAME":
		return "a host has the name and the server that it joined with"
	case "INTERACTIVE_PORT_RANGE":
		return "qsub -I opens no port, but goes through the server"
	}
	return "this setting has no meaning here"
}
