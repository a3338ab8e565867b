// Package site reads what a site keeps in a node's mom_priv folder, and runs its health check.
package site

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/home"
	"github.com/pbsgate/pbsgate/internal/jobenv"
	"github.com/pbsgate/pbsgate/internal/textfile"
)

const (
	// maxSeconds and maxInterval keep their product within a duration.
	maxSeconds  = 86400
	maxInterval = 100000
)

var errNoEffect = errors.New("has no effect")

// Config is mom_priv/config.
type Config struct {
	CheckScript string
	// CheckInterval counts in units of UpdateTime. Zero is no periodic check.
	CheckInterval            int
	CheckAtStart, CheckAtEnd bool
	DownOnError              bool

	UpdateTime, CheckTimeout, PrologueTimeout time.Duration
}

// Path returns the place of a file of the site's under a state folder.
func Path(stateDir, name string) string { return filepath.Join(stateDir, "mom_priv", name) }

// Load reads the configuration, if there is one. It also returns a remark for each line or script that has no effect.
func Load(stateDir string) (c Config, remarks []string, err error) {
	c = Config{CheckInterval: 1, UpdateTime: 45 * time.Second, CheckTimeout: time.Minute, PrologueTimeout: 5 * time.Minute}
	path := Path(stateDir, "config")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, nil, err
	}
	for i, line := range strings.Split(string(textfile.Clean(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		value := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), fields[0]))
		if err := c.set(strings.ToLower(fields[0]), value); errors.Is(err, errNoEffect) {
			remarks = append(remarks, fmt.Sprintf("%s:%d: %.80s %v", path, i+1, fields[0], err))
		} else if err != nil {
			return c, nil, fmt.Errorf("%s:%d: %s %.80q: %w", path, i+1, fields[0], value, err)
		}
	}
	if c.CheckScript != "" && !filepath.IsAbs(c.CheckScript) {
		c.CheckScript = Path(stateDir, c.CheckScript)
	}
	for _, name := range []string{"prologue.parallel", "prologue.user.parallel", "epilogue.parallel", "epilogue.user.parallel", "epilogue.precancel"} {
		if _, err := os.Stat(Path(stateDir, name)); err == nil {
			remarks = append(remarks, Path(stateDir, name)+" is never run")
		}
	}
	return c, remarks, nil
}

func (c *Config) set(key, value string) (err error) {
	switch key {
	case "$node_check_script":
		if c.CheckScript = value; value == "" {
			err = errors.New("give the path of a script")
		}
	case "$node_check_interval":
		err = c.setInterval(value)
	case "$node_check_on_job_start":
		c.CheckAtStart, err = parseBool(value)
	case "$node_check_on_job_end":
		c.CheckAtEnd, err = parseBool(value)
	case "$down_on_error":
		c.DownOnError, err = parseBool(value)
	case "$node_check_timeout":
		c.CheckTimeout, err = parseSeconds(value)
	case "$status_update_time":
		c.UpdateTime, err = parseSeconds(value)
	case "$prologalarm":
		c.PrologueTimeout, err = parseSeconds(value)
	default:
		err = errNoEffect
	}
	return err
}

func (c *Config) setInterval(value string) error {
	c.CheckInterval = 0
	for part := range strings.SplitSeq(strings.ToLower(value), ",") {
		part = strings.TrimSpace(part)
		switch n, err := strconv.Atoi(part); {
		case part == "jobstart":
			c.CheckAtStart = true
		case part == "jobend":
			c.CheckAtEnd = true
		case err == nil && n >= 0 && n <= maxInterval:
			c.CheckInterval = n
		default:
			return fmt.Errorf("give N[,jobstart][,jobend], with N from 0 to %d", maxInterval)
		}
	}
	return nil
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "1", "t", "true", "y", "yes", "on":
		return true, nil
	case "0", "f", "false", "n", "no", "off":
		return false, nil
	}
	return false, errors.New("give true or false")
}

func parseSeconds(value string) (time.Duration, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > maxSeconds {
		return 0, fmt.Errorf("give a number of seconds from 1 to %d", maxSeconds)
	}
	return time.Duration(n) * time.Second, nil
}

// Vet fails unless the script is safe to run with the daemon's rights. A missing one gives [fs.ErrNotExist].
func Vet(script string) error {
	info, err := os.Stat(script)
	if err != nil {
		return err
	}
	owner, mode := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode()
	if (owner != 0 && owner != os.Geteuid()) || !mode.IsRegular() || mode&0o500 != 0o500 || mode&0o022 != 0 {
		return fmt.Errorf("%s must be an executable file that root or the daemon's user owns, and nobody else can write", script)
	}
	return nil
}

// Environment returns what every script of the site's gets, by which it finds the commands and the cluster.
func Environment(stateDir, shims string) []string {
	return []string{home.Variable + "=" + stateDir, "PATH=" + shims + ":" + jobenv.DefaultPath + ":/usr/local/sbin:/usr/sbin:/sbin"}
}
