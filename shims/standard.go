package shims

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// dialectVariable overrides the server's attribute "dialect" for one user or tool.
const dialectVariable = "PBSGATE_DIALECT"

func chosenDialect() string { return strings.ToLower(strings.TrimSpace(os.Getenv(dialectVariable))) }

// speaksPro reports whether to answer as PBS Pro where it clashes with Torque.
func speaksPro(serverDialect string) bool {
	return cmp.Or(chosenDialect(), serverDialect) == pbs.ProDialect
}

// dialectIsKnown reports a misspelt dialectVariable, which would otherwise change the output without a word.
func (c *call) dialectIsKnown() bool {
	value := os.Getenv(dialectVariable)
	if value != "" && chosenDialect() != pbs.TorqueDialect && chosenDialect() != pbs.ProDialect {
		c.errorf("%s=%q: the dialects are torque and pbspro", dialectVariable, value)
		return false
	}
	return true
}

// answersStandardOption handles --help and --version. They count only as the first word, because later words may
// belong to a program that the command runs.
func (c *call) answersStandardOption() bool {
	if len(c.args) == 0 {
		return false
	}
	switch c.args[0] {
	case "--help":
		text, found := manual.Help(c.name)
		c.printf("%s", text)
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
		c.printf("pbs_version = PBSPro_%s\n", view.ProVersion)
		return
	}
	var out io.Writer = c.stdout
	if c.name == "pbsnodes" || c.name == "qnodes" {
		out = c.stderr
	}
	fmt.Fprintf(out, "Version: %s\n", pbs.TorqueVersion)
	if build, ok := debug.ReadBuildInfo(); ok {
		fmt.Fprintf(out, "Provided by pbsgate %s\n", build.Main.Version)
	}
}
