package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/audit"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/shims"
	"github.com/pbsgate/pbsgate/translate"
)

type auditCommand struct {
	Paths     []string `arg:"" name:"path"`
	Backend   string   `placeholder:"NAME"`
	Qmgr      string   `placeholder:"FILE"`
	NodesFile string   `placeholder:"FILE"`
	Format    string   `enum:"text,json,html" default:"text"`
	All       bool
}

func (c *auditCommand) Help() string {
	return "It runs and submits nothing. Exits 0 if all would run, 1 if something would be refused or fail, " +
		"and 2 if there was no audit."
}

func (c *auditCommand) Validate() error {
	if c.All && c.Format == "html" {
		return errors.New("--all is for the text; --format json also has everything")
	}
	return nil
}

func (c *auditCommand) Run(ctx context.Context) error {
	result, err := c.audit(ctx)
	if err == nil {
		err = c.write(result)
	}
	switch {
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	case err != nil:
	case result.Empty():
		err = errors.New("found no script for Torque and no finished job in an accounting log")
	case result.Blocked():
		return exitStatus(1)
	default:
		return nil
	}
	fmt.Fprintln(os.Stderr, "pbsgate:", text.Printable(err.Error()))
	return exitStatus(statusUsage)
}

func (c *auditCommand) audit(ctx context.Context) (*audit.Report, error) {
	read, source, err := c.site(ctx)
	if err != nil {
		return nil, err
	}
	site, err := audit.NewSite(audit.Options{
		Site: read, Source: source, Backend: c.Backend, Commands: shims.Names(), Misuse: shims.Misuse,
	})
	if err != nil {
		return nil, err
	}
	progress := &audit.Progress{}
	defer showProgress(progress)()
	return audit.Run(ctx, site, c.Paths, progress)
}

// site returns the configuration, and says where it came from.
func (c *auditCommand) site(ctx context.Context) (*siteconfig.Site, string, error) {
	files := slices.DeleteFunc([]string{c.Qmgr, c.NodesFile}, func(path string) bool { return path == "" })
	if len(files) > 0 {
		remarks := 0
		site, err := siteconfig.Read(c.NodesFile, c.Qmgr, func(_ string, _ int, f translate.Finding) {
			if f.Level != translate.Exact {
				remarks++
			}
		})
		source := strings.Join(files, " and ")
		if remarks > 0 {
			source += fmt.Sprintf(", where qmgr would not honour %d of the settings in full", remarks)
		}
		return site, source, err
	}
	site, err := runningSite(ctx)
	switch {
	case err == nil:
		return site, "the running server " + site.Server, nil
	case pbs.AsError(err).Code == pbs.NoServer:
		return &siteconfig.Site{Config: &config.Config{}}, "none, since no server answers and no file was given", nil
	}
	return nil, "", fmt.Errorf("cannot get the server's configuration: %w; give --qmgr FILE to do without", err)
}

func (c *auditCommand) write(r *audit.Report) error {
	switch c.Format {
	case "json":
		return printJSON(r)
	case "html":
		return r.WriteHTML(os.Stdout)
	}
	return r.WriteText(os.Stdout, c.All)
}
