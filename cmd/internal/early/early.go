// Package early runs Torque's commands before the rest of the binary is initialised. Importing it is all there is to do.
//
// Go initialises packages in the order of their import paths, each as soon as its own imports are done. The commands
// import neither net nor anything that does, so this package's turn comes before that of HTTP, TLS, templates and the
// server. A test keeps it so.
package early

import (
	"context"
	"os"
	"path/filepath"

	_ "github.com/pbsgate/pbsgate/internal/base/startup" // Goes ahead of the packages that the commands do need.
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims"
)

func init() {
	// A command that may need the server's TLS port waits for main.
	if os.Getenv(api.JobAccessVariable) != "" {
		return
	}
	if status, known := shims.Run(context.Background(), filepath.Base(os.Args[0]), os.Args[1:]); known {
		os.Exit(status)
	}
}
