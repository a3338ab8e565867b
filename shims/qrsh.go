package shims

import (
	"errors"
	"slices"
	"strings"
)

// remoteShellArgs turns the command line of Grid Engine's qrsh -inherit into that of pbs_tmrsh.
func remoteShellArgs(args []string) ([]string, error) {
	count := 0
	for count < len(args) && strings.HasPrefix(args[count], "-") {
		count++
	}
	options, words := args[:count], args[count:]
	// A task always gets the caller's variables, which is what -V asks for.
	isUnknown := func(o string) bool {
		return !slices.Contains([]string{"-inherit", "-nostdin", "-V", "-verbose"}, o)
	}
	switch {
	case !slices.Contains(options, "-inherit") || slices.ContainsFunc(options, isUnknown):
		return nil, errors.New("only qrsh -inherit is provided; for an interactive job, use PBSGATE_DIALECT=torque qsub -I")
	case len(words) < 2:
		return nil, errors.New("name a host and a command")
	}
	converted := slices.Concat(words[:1], []string{"--"}, words[1:])
	if slices.Contains(options, "-nostdin") {
		converted = slices.Insert(converted, 0, "-n")
	}
	return converted, nil
}

// qrsh runs a command on another host of the calling job.
func qrsh(c *call) int {
	args, err := remoteShellArgs(c.Args)
	if err != nil {
		return c.Usagef("%v", err)
	}
	c.Name, c.Args = "pbs_tmrsh", args
	return runTmrsh(c)
}
