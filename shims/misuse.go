package shims

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// statusMisused is no process's status, and so tells a bad command line from all other failures.
const statusMisused = -1

// Misuse returns the words with which a command would refuse its command line, or nothing. It changes nothing: the
// command runs with a context that has ended, so it gets no further than its first request. The commands that act on
// this host are not run, and qsub and msub are not checked at all.
func Misuse(name string, args []string) string {
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	switch {
	case i < 0 || len(args) == 0 || slices.Contains([]string{"--help", "--version", "--about"}, args[0]):
		return ""
	case name == "qsub" || name == "msub":
		return ""
	case name == "pbsdsh":
		return misusedLeading(pbsdshOptions, args)
	case name == "pbs_tmrsh":
		return misusedLeading(tmrshOptions, args)
	case name == "qrsh":
		if _, err := remoteShellArgs(args); err != nil {
			return err.Error()
		}
		return ""
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	var said strings.Builder
	c := &call{&cli.Call{
		Ctx: ctx, Name: name, Misused: statusMisused, Args: args, Client: new(client.Client),
		Stdin: strings.NewReader(""), Stdout: bufio.NewWriterSize(io.Discard, 1), Stderr: &said,
	}}
	if all[i].run(c) != statusMisused {
		return ""
	}
	if first, _, complete := strings.Cut(said.String(), "\n"); complete {
		return strings.TrimPrefix(first, name+": ")
	}
	return "it does not take these options"
}

func misusedLeading(letters string, args []string) string {
	if _, _, err := leadingOptions(letters, args); err != nil {
		return err.Error()
	}
	return ""
}
