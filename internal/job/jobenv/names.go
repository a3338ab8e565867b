package jobenv

import (
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/translate"
)

// Names returns the name of each variable that a job can have, given those that it was submitted with.
func Names(submitted []string) []string {
	// An array's element with a walltime has all that depend on the job.
	spec := &backends.Spec{
		ID:      "1[1]",
		ArrayID: "1[]",
		Request: translate.Request{Groups: make([]translate.Group, 1), Walltime: time.Hour},
	}
	allocated, _, _ := Allocated(nil)
	names := slices.Concat(
		New(spec, &backends.Payload{Environment: submitted}, account.User{}, Site{}).Environment,
		allocated,
	)
	for i, entry := range names {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	return names
}
