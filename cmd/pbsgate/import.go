package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/importer"
)

type importCommand struct {
	Torque  importTorqueCommand  `cmd:""`
	Usage   importUsageCommand   `cmd:""`
	History importHistoryCommand `cmd:""`
}

type importTorqueCommand struct {
	Dir    string `arg:""`
	Output string `short:"o" placeholder:"DIR"`
	Empty  bool

	Dump       []string `group:"files" placeholder:"FILE" sep:"none"`
	Nodes      string   `group:"files" placeholder:"FILE"`
	MauiCfg    string   `group:"files" placeholder:"FILE"`
	TorqueCfg  string   `group:"files" placeholder:"FILE"`
	MomConfig  string   `group:"files" placeholder:"FILE"`
	Accounting []string `group:"files" placeholder:"PATH" sep:"none"`
}

func (c *importTorqueCommand) Run(ctx context.Context) error {
	named := map[importer.Kind][]string{importer.Dump: c.Dump, importer.Accounting: c.Accounting}
	for kind, path := range map[importer.Kind]string{
		importer.Nodes: c.Nodes, importer.Scheduler: c.MauiCfg, importer.ClientConfig: c.TorqueCfg,
		importer.MomConfig: c.MomConfig,
	} {
		if path != "" {
			named[kind] = []string{path}
		}
	}
	sources, err := importer.Find(c.Dir, named)
	if err != nil {
		return err
	}
	target, err := c.target(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the running server's configuration: %w; --empty does without it", err)
	}
	result, err := importer.Import(ctx, importer.Options{Sources: sources, Target: target, KeepsFiles: c.Output != ""})
	if err != nil {
		return err
	}
	if c.Output != "" {
		script := importer.File{Name: importer.ScriptName, Text: []byte(result.Script)}
		if err := c.write(append(result.Files, script)); err != nil {
			return err
		}
	}
	fmt.Fprintln(os.Stderr, strings.Join(result.Report, "\n"))
	_, err = fmt.Print(result.Script)
	return err
}

// target is the server that answers, if one does.
func (c *importTorqueCommand) target(ctx context.Context) (importer.Target, error) {
	if c.Empty {
		return importer.Target{}, nil
	}
	site, err := runningSite(ctx)
	switch {
	case err == nil:
		return importer.TargetOf(site), nil
	case pbs.AsError(err).Code == pbs.NoServer:
		return importer.Target{}, nil
	}
	return importer.Target{}, err
}

// write replaces nothing, since an earlier script may have been edited.
func (c *importTorqueCommand) write(files []importer.File) error {
	if entries, _ := os.ReadDir(c.Output); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; give --output a new folder", c.Output)
	}
	for _, f := range files {
		path, mode := filepath.Join(c.Output, f.Name), os.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.Text, mode); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "Wrote", path)
	}
	return nil
}

type importHistoryCommand struct {
	Paths   []string `arg:"" name:"path"`
	Backend string   `default:"torque"`
}

func (c *importHistoryCommand) Run(ctx context.Context) error {
	server := client.New(home.ForClient())
	defer server.Close()
	load, err := importer.LoadHistory(ctx, c.Paths, time.Now(), func(lines []api.Text) (*api.LogLoaded, error) {
		return server.LoadHistory(ctx, api.LogRecords{Lines: lines, Backend: c.Backend})
	})
	for _, finding := range load.Findings {
		fmt.Fprintln(os.Stderr, finding)
	}
	if err != nil && load.Added > 0 {
		return fmt.Errorf("only a part was loaded, so run the command again: %w", err)
	} else if err != nil {
		return err
	}
	fmt.Printf("Jobs added to the history: %d. There already: %d.\n", load.Added, load.Known)
	if load.TooOld > 0 {
		fmt.Printf("Too old: %d. To keep those too, raise the server's history_days and load the logs again.\n", load.TooOld)
	}
	return nil
}

type importUsageCommand struct {
	Paths  []string `arg:"" optional:"" name:"path"`
	Source string   `default:"torque"`
	Remove bool
}

func (c *importUsageCommand) Validate() error {
	if (len(c.Paths) == 0) != c.Remove {
		return errors.New("give either the old logs, such as server_priv/accounting, or --remove")
	}
	return nil
}

func (c *importUsageCommand) Run(ctx context.Context) (err error) {
	usage := &importer.Usage{}
	if !c.Remove {
		usage, err = importer.ReadUsage(ctx, c.Paths, time.Now())
		if err != nil {
			return err
		}
	}
	for _, finding := range usage.Findings {
		fmt.Fprintln(os.Stderr, finding)
	}
	batches, err := usage.Batches(c.Source)
	if err != nil {
		return err
	}
	server := client.New(home.ForClient())
	defer server.Close()
	counted := 0
	for i, batch := range batches {
		reply, err := server.ImportUsage(ctx, &batch)
		if err != nil && i > 0 {
			return fmt.Errorf("only a part was loaded, so run the command again: %w", err)
		} else if err != nil {
			return err
		}
		counted += reply.Counted
	}
	if c.Remove {
		fmt.Printf("The source %q now has no past use.\n", c.Source)
		return nil
	}
	fmt.Printf("Jobs loaded as the source %q: %d. Too old for fair share: %d. See diagnose -f.\n", c.Source, counted,
		usage.TooOld+len(usage.Runs)-counted)
	return nil
}
