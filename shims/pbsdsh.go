package shims

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

const pbsdshOptions = "c:n:h:e:Eosuv"

// pbsdsh is one run of the command.
type pbsdsh struct {
	*call
	vnodes                     []task.Slot
	environment                []string
	sequential, verbose, toOwn bool
}

func runPbsdsh(c *call) int {
	options, argv, err := leadingOptions(pbsdshOptions, c.Args)
	if err == nil && len(argv) == 0 {
		err = errors.New("name a program")
	}
	if err != nil {
		return c.Usagef("%v", err)
	}
	d := &pbsdsh{call: c}
	err = d.readJob()
	for _, option := range options {
		if err == nil {
			err = d.apply(option)
		}
	}
	if err != nil {
		c.Errorf("%v", err)
		return statusFailed
	}
	return d.run(argv)
}

// readJob reads the job's hosts, and the variables that it had before its profile and script ran.
func (d *pbsdsh) readJob() error {
	if jobenv.OwnJobID() == "" || os.Getenv("PBS_NODEFILE") == "" {
		return task.ErrOutsideJob
	}
	var hostsErr, environmentErr error
	d.vnodes, hostsErr = task.ReadSlots()
	d.environment, environmentErr = task.ReadEnvironment(task.JobFile(jobenv.EnvironmentFile))
	return errors.Join(hostsErr, environmentErr)
}

func (d *pbsdsh) apply(option getopt.Option) error {
	n, notNumber := strconv.Atoi(option.Value)
	switch option.Letter {
	case 'c':
		if notNumber != nil || n < 1 || n > len(d.vnodes) {
			return fmt.Errorf("-c %s: give a number of copies from 1 to %d", option.Value, len(d.vnodes))
		}
		d.vnodes = d.vnodes[:n]
	case 'n':
		return d.keepFirst(func(v task.Slot) bool { return notNumber == nil && v.Number == n },
			"the job has no core numbered "+option.Value)
	case 'h':
		return d.keepFirst(func(v task.Slot) bool { return translate.SameHost(v.Host, option.Value) },
			"the job has no host "+option.Value)
	case 'u':
		d.vnodes = slices.CompactFunc(d.vnodes, func(a, b task.Slot) bool { return a.Node == b.Node })
	case 'E':
		d.environment = jobenv.Merge(d.environment, os.Environ()...)
	case 'e':
		for entry := range strings.SplitSeq(option.Value, ",") {
			if value, set := os.LookupEnv(entry); set {
				entry += "=" + value
			}
			if strings.Index(entry, "=") > 0 {
				d.environment = jobenv.Merge(d.environment, entry)
			}
		}
	case 'o':
		d.toOwn = true
	case 's':
		d.sequential = true
	case 'v':
		d.verbose = true
	}
	return nil
}

func (d *pbsdsh) keepFirst(match func(task.Slot) bool, otherwise string) error {
	i := slices.IndexFunc(d.vnodes, match)
	if i < 0 {
		return errors.New(otherwise)
	}
	d.vnodes = d.vnodes[i : i+1]
	return nil
}

// jobStream opens one of the job's own files, where tasks write whatever the script has redirected. An interactive
// job has none, so there they write to fallback.
func jobStream(variable string, fallback io.Writer) io.Writer {
	if path := os.Getenv(variable); os.Getenv("PBS_ENVIRONMENT") != "PBS_INTERACTIVE" {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			return file
		}
	}
	return fallback
}

func (d *pbsdsh) run(argv []string) int {
	stdout, stderr := io.Writer(os.Stdout), d.Stderr
	if !d.toOwn {
		stdout, stderr = jobStream(jobenv.StdoutVariable, stdout), jobStream(jobenv.StderrVariable, stderr)
	}
	statuses, failures := make([]int, len(d.vnodes)), make([]error, len(d.vnodes))
	var running sync.WaitGroup
	for i, v := range d.vnodes {
		running.Go(func() {
			// Task 1 is the job's script.
			environment := jobenv.Merge(d.environment, v.Variables(v.Number+2)...)
			statuses[i], failures[i] = d.runTask(v.Host,
				task.Command{Argv: argv, Environment: environment, Stdout: stdout, Stderr: stderr})
			if failures[i] != nil {
				fmt.Fprintf(d.Stderr, "pbsdsh(): task %d on %s: %v\n", i, v.Host, failures[i])
			} else if statuses[i] != 0 || d.verbose {
				fmt.Fprintf(d.Stderr, "pbsdsh(): task %d exit status %d\n", i, statuses[i])
			}
		})
		if d.sequential {
			running.Wait()
		}
	}
	running.Wait()
	if errors.Join(failures...) != nil {
		return statusFailed
	}
	if status := cmp.Or(statuses...); status != 0 && d.siteWantsTaskStatus() {
		return status
	}
	return 0
}

// siteWantsTaskStatus is off unless the site says so: scripts under "set -e" lean on Torque's exit status of 0.
func (d *pbsdsh) siteWantsTaskStatus() bool {
	d.Client.Patience = 0
	server, err := d.serverObject()
	return err == nil && server.Attributes.Get(config.AttrPbsdshExitStatus) == "True"
}
