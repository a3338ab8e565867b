// Each of these saves every command a few system calls.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command pbsgate-commands is qsub and Torque's other commands without the server, which makes them start faster.
// It is optional: pbsgate shims install links the commands to it if it lies beside pbsgate. Whatever it cannot do
// itself, it passes on to that pbsgate.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pbsgate/pbsgate/shims"
)

func main() {
	name := filepath.Base(os.Args[0])
	status, known := shims.Run(context.Background(), name, os.Args[1:])
	if known {
		os.Exit(status)
	}
	own, err := os.Executable()
	whole := filepath.Join(filepath.Dir(own), "pbsgate")
	if err == nil {
		err = syscall.Exec(whole, os.Args, os.Environ())
	}
	fmt.Fprintf(os.Stderr, "%s: cannot run %s: %v; install pbsgate and pbsgate-commands in one folder\n", name, whole, err)
	os.Exit(1)
}
