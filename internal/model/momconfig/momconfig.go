// Package momconfig gives the lines of a node's mom_priv/config their meaning. It does no I/O.
package momconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// maxSeconds and maxInterval keep their product within a duration.
	maxSeconds  = 86400
	maxInterval = 100000

	leastSpoolLimit = 64 << 10
)

// ErrNoEffect is the error for a key that means nothing here.
var ErrNoEffect = errors.New("has no effect")

// Scripts are the files in mom_priv that run around a job.
var Scripts = []string{
	"prologue", "prologue.user", "prologue.parallel", "prologue.user.parallel",
	"epilogue", "epilogue.user", "epilogue.parallel", "epilogue.user.parallel", "epilogue.precancel",
}

// Config is mom_priv/config.
type Config struct {
	CheckScript string
	// CheckInterval counts in units of UpdateTime. Zero is no periodic check.
	CheckInterval            int
	CheckAtStart, CheckAtEnd bool
	DownOnError              bool

	UpdateTime, CheckTimeout, PrologueTimeout, JoinTimeout time.Duration
	// SpoolLimit is the most output, in bytes, that one job may spool.
	SpoolLimit int64
	// The node takes no jobs from when its load passes MaxLoad, if that is set, until it is back at IdealLoad.
	MaxLoad, IdealLoad float64
	Jobs               Jobs
}

// Jobs has the settings that change how each job runs.
type Jobs struct {
	// TmpDir, if set, is the folder that holds each job's TMPDIR.
	TmpDir string
	// LiveOutput has output grow under its final name.
	LiveOutput bool
	// Umask, if set, is for the output of a job that names none.
	Umask *fs.FileMode
	// These turn limits off.
	IgnoreMemory, IgnoreVirtualMemory, IgnoreCPUTime bool
}

// Set applies one line, whose key is in lower case.
func (c *Config) Set(key, value string) (err error) {
	switch key {
	case "$node_check_script":
		c.CheckScript = value
		if value == "" {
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
	case "$max_join_job_wait_time":
		c.JoinTimeout, err = parseSeconds(value)
	case "$spool_limit":
		c.SpoolLimit, err = parseSize(value)
	case "$max_load":
		c.MaxLoad, err = parseLoad(value)
	case "$ideal_load":
		c.IdealLoad, err = parseLoad(value)
	default:
		err = c.Jobs.set(key, value)
	}
	return err
}

func (j *Jobs) set(key, value string) (err error) {
	switch key {
	case "$tmpdir":
		j.TmpDir = path.Clean(value)
		if !path.IsAbs(value) {
			err = errors.New("give the absolute path of a folder")
		}
	case "$spool_as_final_name":
		j.LiveOutput, err = parseBool(value)
	case "$job_output_file_umask":
		j.Umask, err = parseUmask(value)
	case "$ignmem":
		j.IgnoreMemory, err = parseBool(value)
	case "$ignvmem":
		j.IgnoreVirtualMemory, err = parseBool(value)
	case "$igncput":
		j.IgnoreCPUTime, err = parseBool(value)
	default:
		err = ErrNoEffect
	}
	return err
}

// JoinLimit is how long a job's other nodes may take to join. Unless the site says, it allows for two prologues, and
// for a health check that waits for another.
func (c *Config) JoinLimit() time.Duration {
	return cmp.Or(c.JoinTimeout, 2*(c.PrologueTimeout+c.CheckTimeout))
}

// Overloaded reports whether the load keeps new jobs away, given whether it has done so until now.
func (c *Config) Overloaded(load float64, was bool) bool {
	limit := c.MaxLoad
	if was && c.IdealLoad > 0 {
		limit = min(limit, c.IdealLoad)
	}
	return limit > 0 && load > limit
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
	if on, err := pbs.ParseBool(value); err == nil {
		return on, nil
	}
	return false, errors.New("give true or false")
}

func parseSize(value string) (int64, error) {
	if bytes, ok := translate.Amount("file", value); ok && bytes >= leastSpoolLimit {
		return bytes, nil
	}
	return 0, errors.New("give a size of at least 64kb, such as 10gb")
}

func parseSeconds(value string) (time.Duration, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > maxSeconds {
		return 0, fmt.Errorf("give a number of seconds from 1 to %d", maxSeconds)
	}
	return time.Duration(n) * time.Second, nil
}

// parseLoad takes a negative load, which Torque has for none.
func parseLoad(value string) (float64, error) {
	load, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(load) {
		return 0, errors.New("give a load, such as 16.5")
	}
	return load, nil
}

func parseUmask(value string) (*fs.FileMode, error) {
	if strings.EqualFold(value, "userdefault") {
		// Only the job's own shell knows that, and the files are made before it starts.
		return nil, ErrNoEffect
	}
	bits, err := strconv.ParseUint(value, 8, 9)
	if err != nil {
		return nil, errors.New("give an octal umask, such as 022")
	}
	return new(fs.FileMode(bits)), nil
}
