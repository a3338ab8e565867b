package conformance

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestAScriptsHeadHasItsDirectivesAndNoCommand(t *testing.T) {
	for _, tt := range []struct{ name, in, want string }{
		{"up to the first command", "#!/bin/sh\n\n#PBS -N a\nrm x\n#PBS -N b\n", "#!/bin/sh\n\n#PBS -N a\n"},
		{"a continued directive", "#PBS -N a \\\n -p 1\nrm x\n", "#PBS -N a \\\n -p 1\n"},
		{"a comment does not continue", "# note \\\nrm x\n", "# note \\\n"},
		{"a colon hides no command", ": ; rm x\n#PBS -N a\n", ":\n#PBS -N a\n"},
		{"line ends and marks are kept for qsub to judge", "\uFEFF#PBS -N a\r\n\r\nrm x\r\n", "\uFEFF#PBS -N a\r\n\r\n"},
	} {
		testbed.Equal(t, tt.name, tt.want, string(head([]byte(tt.in))))
	}
}
