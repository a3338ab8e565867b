package main

import (
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryCommandAndFlagHasHelp(t *testing.T) {
	for _, command := range kong.Must(&commandLine{}, kong.PostBuild(addHelp)).Model.Leaves(true) {
		if command.Help == "" {
			t.Errorf("help.txt has nothing on %s", command.Path())
		}
		for _, flag := range command.Flags {
			if flag.Help == "" && !flag.Hidden {
				t.Errorf("help.txt has nothing on %s --%s", command.Path(), flag.Name)
			}
		}
	}
}
