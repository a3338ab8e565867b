package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/alecthomas/kong"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

const (
	statusFailed      = 1
	statusNoVerdict   = 2
	statusInterrupted = 130
)

// errFailed ends a command whose report has said what failed.
var errFailed = errors.New("cases failed")

type commandLine struct {
	List    listCommand    `cmd:"" help:"List the cases, with what each shows and on what authority."`
	Run     runCommand     `cmd:"" help:"Run cases, and report each difference from what they expect or from a recording."`
	Record  recordCommand  `cmd:"" help:"Save what the cluster does, to hold another one to it."`
	Compare compareCommand `cmd:"" help:"Set several queues or recordings side by side."`
}

// longHelp has the help of the flags that would not fit on their own lines.
var longHelp = kong.Vars{
	"authority": "Only cases of these authorities: torque, manual, openpbs, gridengine, extension, site. By default " +
		"a target that is not pbsgate gets torque and site, or if it is Grid Engine, gridengine.",
	"site": "Add a folder of the site's own cases (*.txtar) and job scripts. Of a script, only the directives are " +
		"submitted, with a hold.",
	"runscripts": "Also really run the site's job scripts, whatever they do, for their exit status and output.",
	"scratch":    "A folder that the nodes see too, in which each case gets its own. The default is the home folder.",
	"manager":    "Words that run a program as a manager, such as 'sudo -n'. Allows the cases that need one.",
	"seconduser": "Words that run a program as another ordinary user, such as 'sudo -n -u guest'.",
	"throwaway": "A command that resets the cluster to one queue and no job, and prints the server's home last. Allows " +
		"the cases that change configuration. Never for a cluster in use.",
	"recordings": "Recordings to show. Their cases are the ones that are compared.",
}

// Main is the command "pbsgate conformance", and returns its exit status: 0 if cases ran and none failed, 1 if some
// failed, 2 if there is no verdict and 130 if it was interrupted. When ctx is done, it removes its jobs and returns.
func Main(ctx context.Context, args []string) int {
	// A lost terminal or a closed pipe must not leave jobs behind either.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if len(args) == 0 {
		args = []string{"--help"}
	}
	helped := false
	command, err := kong.Must(&commandLine{}, kong.Name("pbsgate conformance"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.Exit(func(int) { helped = true }), longHelp,
		kong.Description("Checks the qsub in PATH, be it Torque's, Slurm's or pbsgate's, with a few tiny jobs at a time. "+
			"It removes its own jobs afterwards, and no others.")).Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		err = fmt.Errorf("%w\nRun 'pbsgate conformance --help' for the commands", err)
	default:
		err = command.Run()
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return statusFailed
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "pbsgate: interrupted")
		return statusInterrupted
	}
	fmt.Fprintln(os.Stderr, "pbsgate:", report.Visible(err.Error()))
	return statusNoVerdict
}

type listCommand struct {
	Filters   []string  `arg:"" optional:"" name:"filter" help:"An area, AREA/NAME, or a pattern such as '*/*hold*'."`
	Selection selection `embed:""`
	Format    string    `enum:"text,json" default:"text" help:"text or json."`
}

func (l *listCommand) Run() error {
	cases, err := l.Selection.choose(l.Filters)
	if err != nil {
		return err
	}
	type listed struct {
		ID        string    `json:"id"`
		Authority authority `json:"authority"`
		Needs     []string  `json:"needs"`
		Shows     string    `json:"shows"`
	}
	var rows []listed
	for _, c := range cases {
		rows = append(rows, listed{c.ID, c.authority, c.needs.words(), c.shows})
	}
	if l.Format == "json" {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(rows)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if len(row.Needs) > 0 {
			row.Shows += " [" + strings.Join(row.Needs, " ") + "]"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", report.Visible(row.ID), row.Authority, report.Visible(row.Shows))
	}
	return table.Flush()
}

type recordCommand struct {
	Filters []string `arg:"" optional:"" name:"filter" help:"An area, AREA/NAME, or a pattern such as '*/*hold*'."`
	Output  string   `short:"o" required:"" placeholder:"RECORDING" help:"The file to write."`
	Queue   string   `short:"q" help:"Send every job to this queue."`
	Suite   suite    `embed:""`
}

func (r *recordCommand) Run(ctx context.Context) error {
	cases, err := r.Suite.Selection.choose(r.Filters)
	if err != nil {
		return err
	}
	if info, err := os.Stat(r.Output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: not a plain file", r.Output)
	}
	if err := checkWritable(r.Output + ".new"); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.Output, errors.Unwrap(err))
	}
	at, err := r.Suite.open(ctx, r.Queue)
	if err != nil {
		return err
	}
	made := r.Suite.record(ctx, at, cases, func(c *testCase) string { return r.Suite.Selection.leftOut(c, at) },
		recordingOutcome)
	counts := map[string]int{}
	for _, e := range made.Entries {
		outcome := recordingOutcome(nil, e.observation)
		counts[outcome]++
		switch {
		case e.Error != "":
			fmt.Fprintln(os.Stderr, report.Visible("pbsgate: "+e.ID+": "+e.Error))
		case e.Stalled || e.Local && e.Skipped != "":
			fmt.Fprintln(os.Stderr, report.Visible("pbsgate: "+e.ID+": "+e.asExpectation().lacking))
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case counts[recorded] == 0:
		return fmt.Errorf("no case could be recorded, so %s was not written; the first was %s", r.Output,
			made.Entries[0].asExpectation().lacking)
	}
	if err := made.save(r.Output); err != nil {
		return err
	}
	broken := counts[string(report.Broken)]
	fmt.Printf("%s: %d recorded, %d skipped, %d out of time or in error\n", r.Output, counts[recorded],
		counts[string(report.Skipped)], broken)
	if broken > 0 {
		return errFailed
	}
	return nil
}

const recorded = "recorded"

func recordingOutcome(_ *testCase, seen observation) string {
	switch {
	case seen.Error != "" || seen.Stalled:
		return string(report.Broken)
	case seen.Skipped != "":
		return string(report.Skipped)
	}
	return recorded
}
