// Package momconfig gives the lines of a node's mom_priv/config their meaning. It does no I/O.
package momconfig

import (
	"errors"
	"fmt"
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

// Config is mom_priv/config.
type Config struct {
	CheckScript string
	// CheckInterval counts in units of UpdateTime. Zero is no periodic check.
	CheckInterval            int
	CheckAtStart, CheckAtEnd bool
	DownOnError              bool

	UpdateTime, CheckTimeout, PrologueTimeout time.Duration
	// SpoolLimit is the most output, in bytes, that one job may spool.
	SpoolLimit int64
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
	case "$spool_limit":
		c.SpoolLimit, err = parseSize(value)
	default:
		err = ErrNoEffect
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
