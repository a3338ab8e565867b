package shims

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// tmrshOptions are those of ssh that mean nothing without it, such as keys, ports, ciphers and forwarded agents, and
// -l, -n and -s. Those that would do something else than run a command, such as -L and -f, are left out.
const tmrshOptions = "46AaCKkqTtvXxYyB:b:c:E:e:F:I:i:J:m:o:p:S:l:ns"

// outliveCommand keeps the shell between pbs_tmrsh and its command from dying of a signal that the command survives.
// MPI gives up a job whose remote shell has gone.
const outliveCommand = `trap '[ $? -le 128 ] || exit' HUP INT QUIT USR1 USR2 ALRM TERM XCPU; `

// SFTPCommand is the subcommand that stands in for ssh's subsystem sftp, by which scp copies.
const SFTPCommand = "job-sftp"

// remoteShell is a command line of rsh's or ssh's.
type remoteShell struct {
	host, line string
	noInput    bool
}

// parseRemoteShell takes options on either side of the host, as ssh does.
func parseRemoteShell(args []string) (remoteShell, error) {
	options, args, err := leadingOptions(tmrshOptions, args)
	if err != nil {
		return remoteShell{}, err
	}
	later, words, err := leadingOptions(tmrshOptions, args[min(1, len(args)):])
	if err != nil {
		return remoteShell{}, err
	}
	if len(words) == 0 {
		return remoteShell{}, errors.New("name a host and a command")
	}
	shell := remoteShell{host: args[0], line: outliveCommand + strings.Join(words, " ")}
	if at := strings.LastIndexByte(shell.host, '@'); at >= 0 {
		later = append(later, getopt.Option{Letter: 'l', Value: shell.host[:at]})
		shell.host = shell.host[at+1:]
	}
	for _, option := range append(options, later...) {
		switch {
		case option.Letter == 'n':
			shell.noInput = true
		case option.Letter == 'l' && option.Value != os.Getenv("USER"):
			return remoteShell{}, fmt.Errorf("tasks run as the job's owner, not as %s", option.Value)
		case option.Letter == 's' && strings.Join(words, " ") != "sftp":
			return remoteShell{}, errors.New("the only subsystem is sftp")
		case option.Letter == 's':
			// Another host may keep the program elsewhere on the PATH.
			program, _ := os.Executable()
			shell.line = "PATH=" + shellword.Quote(filepath.Dir(program)) + ":$PATH; exec pbsgate " + SFTPCommand
		}
	}
	return shell, nil
}

// leadingOptions reads options up to the first other word or "--", so that a program's own are not read as ours.
func leadingOptions(letters string, args []string) (options []getopt.Option, rest []string, err error) {
	split := 0
	for split < len(args) && strings.HasPrefix(args[split], "-") && args[split] != "--" {
		if _, _, err := getopt.Parse(letters, args[split:split+1]); err != nil {
			// The option's value is the next word.
			split++
		}
		split = min(split+1, len(args))
	}
	options, _, err = getopt.Parse(letters, args[:split])
	rest = args[split:]
	if len(rest) > 0 && rest[0] == "--" {
		rest = rest[1:]
	}
	return options, rest, err
}

// runTmrsh stands in for rsh or ssh.
func runTmrsh(c *call) int {
	shell, err := parseRemoteShell(c.Args)
	if err != nil {
		return c.Usagef("%v", err)
	}
	cmd := task.Command{
		Argv: []string{"/bin/sh", "-c", shell.line}, Environment: shellEnvironment(shell.host),
		Stdin: c.Stdin, Stdout: os.Stdout, Stderr: c.Stderr,
	}
	if shell.noInput {
		cmd.Stdin = nil
	}
	status, err := c.runTask(shell.host, cmd)
	if err != nil {
		c.Errorf("%s: %v", shell.host, err)
		return statusNoTask
	}
	return status
}
