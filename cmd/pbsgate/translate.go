package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/server"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/pbsscript"
)

const translateHelp = "Usage: pbsgate translate " +
	`[--format text|json|sbatch] [--partition NAME] [--backend NAME] [qsub options] SCRIPT

Shows what a script asks for, what Slurm would be asked for, and what becomes of each directive. It needs no server.
Exits 0 if the script would be accepted, and 1 if it would be refused. 'qsub --help' lists qsub's options.
The script may have another system's header; the answer names the dialect that was read. With PBSGATE_DIALECT set to
gridengine or lsf, the options are those of that system's qsub or bsub.

  --format text      For people. This is the default.
  --format json      The same as one JSON object.
  --format sbatch    A script for Slurm's sbatch that does what this one does, and needs nothing of pbsgate.
  --partition NAME   The partition to ask for.
  --backend NAME     Use the maps, features and partitions of the running server's backend of that name, and the
                     server's conventions.
`

type translateCommand struct {
	Args []string `arg:"" optional:""`
}

// translateFlags are the command's own options, and the arguments that are left for qsub.
type translateFlags struct {
	format, partition, backend string
	help                       bool
	qsub                       []string
}

// parseTranslateFlags is not left to kong, which cannot take qsub's options between its own.
func parseTranslateFlags(args []string) (*translateFlags, error) {
	f := &translateFlags{format: "text"}
	values := map[string]*string{"--format": &f.format, "--partition": &f.partition, "--backend": &f.backend}
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		switch name, value, joined := strings.Cut(args[0], "="); {
		case args[0] == "--help":
			f.help = true
		case values[name] != nil:
			if !joined && len(args) > 1 {
				args, value = args[1:], args[1]
			}
			*values[name] = value
			if value == "" {
				return nil, fmt.Errorf("%s needs a value", name)
			}
		case strings.HasPrefix(name, "--"):
			return nil, fmt.Errorf("there is no option %s", name)
		case awaitsValue(args[0]) && len(args) > 1:
			f.qsub, args = append(f.qsub, args[:2]...), args[1:]
		default:
			f.qsub = append(f.qsub, args[0])
		}
	}
	f.qsub = append(f.qsub, args...)
	if !slices.Contains([]string{"text", "json", "sbatch"}, f.format) {
		return nil, fmt.Errorf("there is no format %q; write text, json or sbatch", f.format)
	}
	return f, nil
}

// awaitsValue reports whether the word after arg is the value of one of qsub's options.
func awaitsValue(arg string) bool {
	letters, isOption := strings.CutPrefix(arg, "-")
	first := strings.IndexFunc(letters, func(r rune) bool {
		_, after, _ := strings.Cut(pbsscript.OptionSpec, string(r))
		return strings.HasPrefix(after, ":")
	})
	return isOption && first >= 0 && first == len(letters)-1
}

func (c *translateCommand) Run(ctx context.Context) error {
	flags, err := parseTranslateFlags(c.Args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "pbsgate: %v\nRun 'pbsgate translate --help' for the options.\n", err)
		return exitStatus(statusUsage)
	}
	if flags.help {
		fmt.Print(translateHelp)
		return nil
	}
	p, err := flags.preview(ctx, os.Stdin)
	if err != nil {
		return err
	}
	if err := flags.write(p); err != nil {
		return err
	}
	if !p.Accepted {
		return exitStatus(1)
	}
	return nil
}

// preview fails only if the site cannot be learnt. A script's own faults are in its preview.
func (f *translateFlags) preview(ctx context.Context, stdin io.Reader) (*preview.Preview, error) {
	options, err := f.options(ctx)
	if err != nil {
		return nil, err
	}
	in := submit.Invocation{Args: f.qsub, Stdin: stdin, Offline: true}
	if f.backend != "" {
		server := client.FromEnvironment()
		defer server.Close()
		in.Server = submit.Ask(ctx, server)
	}
	jobs, err := prepare(ctx, in)
	if err != nil {
		return preview.Refusal(err), nil
	}
	return preview.New(jobs, options), nil
}

func (f *translateFlags) options(ctx context.Context) (preview.Options, error) {
	o := preview.Options{Standalone: f.format == "sbatch", Home: os.Getenv("HOME"), IsUser: func(name string) bool {
		user, err := new(account.Directory).ByName(name)
		return err == nil && user.Name == name
	}}
	var err error
	o.Host, err = os.Hostname()
	if err != nil {
		return o, err
	}
	if f.backend != "" {
		err = followBackend(ctx, f.backend, &o)
	}
	if f.partition != "" {
		o.Site.Partition, o.Site.GPUPartition, o.Partitions = f.partition, "", nil
	}
	return o, err
}

// followBackend fills in what the server says about a backend and about the site's conventions.
func followBackend(ctx context.Context, name string, o *preview.Options) error {
	site, err := runningSite(ctx)
	if err != nil {
		return fmt.Errorf("--backend needs a running server: %w", err)
	}
	c := site.Config
	if c.Backend(name) == nil {
		var known []string
		for _, backend := range c.Backends {
			known = append(known, backend.Name)
		}
		return fmt.Errorf("the server has no Slurm backend %q; it has %s", name, cmp.Or(strings.Join(known, ", "), "none"))
	}
	o.Site, o.Conventions = server.SlurmOptions(*c.Backend(name)).Site, c.Server.Conventions()
	o.Site.IsFeature = func(word string) bool {
		return slices.ContainsFunc(site.Nodes[name], func(n backends.Node) bool { return slices.Contains(n.Features, word) })
	}
	o.Site.Nodes = map[string][]string{}
	for _, node := range site.Nodes[name] {
		o.Site.Nodes[node.Name] = node.Features
	}
	o.Partitions = map[string]string{}
	for _, q := range c.Queues {
		if c.BackendOf(q) == name {
			o.Partitions[q.Name] = q.Partition
		}
	}
	o.Partitions[""] = o.Partitions[c.Server.DefaultQueue]
	return nil
}

func (f *translateFlags) write(p *preview.Preview) error {
	switch f.format {
	case "json":
		return printJSON(p)
	case "sbatch":
		defer p.WriteProblems(os.Stderr)
		_, err := os.Stdout.WriteString(p.Script)
		return err
	}
	return p.WriteText(os.Stdout)
}
