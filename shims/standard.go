package shims

import (
	"cmp"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// speaksPro reports whether to answer as PBS Pro where it clashes with Torque.
func speaksPro(serverDialect string) bool {
	return cmp.Or(client.ChosenDialect(), serverDialect) == pbs.ProDialect
}

// answersStandardOption handles --help and --version. They count only as the first word, because later words may
// belong to a program that the command runs.
func (c *call) answersStandardOption(command cli.Command) bool {
	if len(c.Args) == 0 {
		return false
	}
	switch c.Args[0] {
	case "--help":
		text, found := manual.Help(command.Page())
		c.Printf("%s", text)
		return found
	case "--version", "--about":
		c.printVersion()
		return true
	}
	return false
}

// printVersion names the release that is matched, since tools read it to tell the dialects apart.
func (c *call) printVersion() {
	if speaksPro("") {
		c.Printf("pbs_version = PBSPro_%s\n", view.ProVersion)
		return
	}
	var out io.Writer = c.Stdout
	if c.Name == "pbsnodes" || c.Name == "qnodes" {
		out = c.Stderr
	}
	fmt.Fprintf(out, "Version: %s\n", pbs.TorqueVersion)
	if build, ok := debug.ReadBuildInfo(); ok {
		fmt.Fprintf(out, "Provided by pbsgate %s\n", build.Main.Version)
	}
}
