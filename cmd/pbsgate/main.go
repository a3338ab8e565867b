// Each of these saves every command a few system calls. The number of cores is then read once, at the start.
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command pbsgate is the whole product in one binary. Called by the name of one of Torque's commands, or with that
// name as its first argument, it is that command. Otherwise it has subcommands of its own: see pbsgate --help.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/job/terminal"
	"github.com/pbsgate/pbsgate/internal/job/tm"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims"
)

const (
	superviseCommand = "job-supervisor"
	keepCommand      = "job-keeper"
	statusUsage      = 2
)

type commandLine struct {
	Run         runCommand         `cmd:"" passthrough:""`
	Translate   translateCommand   `cmd:"" passthrough:""`
	Simulate    simulateCommand    `cmd:""`
	Audit       auditCommand       `cmd:""`
	Conformance conformanceCommand `cmd:"" passthrough:""`
	Import      importCommand      `cmd:""`
	Up          upCommand          `cmd:""`
	Status      statusCommand      `cmd:""`
	Web         webCommand         `cmd:""`
	Output      outputCommand      `cmd:""`
	Usage       usageCommand       `cmd:""`
	Doctor      doctorCommand      `cmd:""`
	Down        downCommand        `cmd:""`
	Shims       shimsCommand       `cmd:""`
	Completion  completionCommand  `cmd:""`
	Manual      manualCommand      `cmd:""`
	Server      serverCommand      `cmd:""`
	Servers     serversCommand     `cmd:""`
	Node        nodeCommand        `cmd:""`
	Hosts       hostsCommand       `cmd:""`
	Join        joinCommand        `cmd:""`
	PAM         pamCommand         `cmd:"" name:"pam"`
	Backup      backupCommand      `cmd:""`
	Restore     restoreCommand     `cmd:""`
	Version     versionCommand     `cmd:""`

	VersionFlag kong.VersionFlag `name:"version"`
}

// exitStatus is the error of a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run(context.Background(), filepath.Base(os.Args[0]), os.Args[1:])) }

// run tries the commands that must start fast before it builds the parser for the others.
func run(ctx context.Context, name string, args []string) int {
	if status, known := shims.Run(ctx, name, args); known {
		return status
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	if status, known := shims.Run(ctx, args[0], args[1:]); known {
		return status
	}
	switch {
	case args[0] == superviseCommand:
		return report(native.Supervise())
	case args[0] == pamName && pamItem("PAM_USER") == "root":
		// Nothing that can fail comes before this, not even a wrong option.
		return 0
	case args[0] == keepCommand && len(args) == 2:
		return report(native.KeepJobs(ctx, daemon.Unit(args[1])))
	case args[0] == jobenv.CopyCommand:
		return report(filecopy.Main(ctx, args[1:]))
	case args[0] == slurm.PeakCommand:
		return report(slurm.PrintPeak(os.Stdout))
	case args[0] == task.StepCommand:
		task.ServeStep()
		return 0
	case args[0] == tm.Command && len(args) == 4:
		return report(tm.Main(ctx, args[1], args[2], args[3]))
	case args[0] == shims.SFTPCommand:
		return report(serveSFTP())
	case args[0] == jobenv.TerminalCommand && len(args) == 3:
		status, err := terminal.ServeJob(ctx, args[1], args[2])
		return max(status, report(err))
	}
	return runOwn(ctx, args)
}

func runOwn(ctx context.Context, args []string) int {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	about := "Runs Torque job scripts unchanged, on its own nodes or on Slurm. Its state is in $PBSGATE_HOME.\n\n" +
		"These also work as subcommands: " + strings.Join(shims.Names(), ", ") + "."
	parser := kong.Must(&commandLine{}, kong.Name("pbsgate"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Description(about), kong.PostBuild(addHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": version()}, kong.Groups{"files": "Files to read in place of those found"})
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "pbsgate: %v\nRun 'pbsgate --help' for the commands.\n", err)
		return statusUsage
	}
	return report(command.Run())
}

// report prints an error and returns the exit status for it.
func report(err error) int {
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return int(status)
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(os.Stderr, "pbsgate:", strings.TrimSuffix(line, "\n"))
	}
	if hint := pbs.AsError(err).Hint; hint != "" {
		fmt.Fprintln(os.Stderr, "pbsgate:", hint)
	}
	return 1
}

func printJSON(report any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
