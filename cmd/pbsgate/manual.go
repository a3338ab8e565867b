package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/pbsgate/pbsgate/shims"
)

// helpText has a line "pbsgate COMMAND [ARGUMENT or --FLAG]: text" for each command, argument and flag.
//
//go:embed help.txt
var helpText string

func addHelp(parser *kong.Kong) error {
	describe(parser.Model.Node, "pbsgate")
	return nil
}

func describe(command *kong.Node, path string) {
	find := func(words string) string {
		_, rest, _ := strings.Cut(helpText, "\n"+words+": ")
		text, _, _ := strings.Cut(rest, "\n")
		return text
	}
	command.Help = cmp.Or(find(path), command.Help)
	for _, argument := range command.Positional {
		argument.Help = find(path + " " + argument.Name)
	}
	for _, flag := range command.Flags {
		flag.Help = cmp.Or(find(path+" --"+flag.Name), flag.Help)
	}
	for _, child := range command.Children {
		describe(child, path+" "+child.Name)
	}
}

// ownHelp describes pbsgate's own commands in the form from which man pages and completions are made.
func ownHelp(app *kong.Application) string {
	var commands, options strings.Builder
	for _, command := range app.Leaves(true) {
		fmt.Fprintf(&commands, "  %s  %s\n", strings.TrimSuffix(command.Summary(), " [flags]"), command.Help)
		if len(command.Flags) > 0 {
			name, _, _ := strings.Cut(command.Path(), " ")
			fmt.Fprintf(&options, "Options of %s:\n", name)
		}
		for _, flag := range command.Flags {
			if flag.Hidden {
				continue
			}
			form := "--" + flag.Name
			if !flag.IsBool() {
				form += " " + flag.FormatPlaceHolder()
			}
			fmt.Fprintf(&options, "  %s  %s\n", form, flag.Help)
		}
	}
	return fmt.Sprintf(`pbsgate - run Torque job scripts unchanged, on local nodes or on Slurm
Usage:
  pbsgate COMMAND [options]
Commands:
%s%sEnvironment:
  PBSGATE_HOME  The cluster's state folder.
Examples:
  pbsgate run job.pbs
  pbsgate up --nodes 2 --cores 4
  source <(pbsgate completion bash)
See also:
  These commands have pages of their own, and also work as subcommands: %s.
`, &commands, &options, strings.Join(shims.Names(), ", "))
}
