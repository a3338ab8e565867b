package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const withCommands = `tool - do things
Commands:
  start <name>  Start it.
  stop  Stop it.
Options of start:
  --nodes N  So many.
`

// askers load the file "completion", and print the choices for the line in $LINE.
var askers = map[string]string{
	"bash": `source ./completion; read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
"_pbsgate_${COMP_WORDS[0]}"; printf '%s\n' "${COMPREPLY[@]}"`,
	"fish": `source ./completion; complete -C "$LINE" | cut -f1`,
	// zsh completes only on a terminal. Here it inserts every choice, and the line becomes an echo of them.
	"zsh": `zmodload zsh/zpty; zpty z zsh -f -i
zpty -w z 'source ./completion; bindkey -e; zle -C all complete-word _generic; bindkey "^T" all
zstyle ":completion:all:*" completer _all_matches _complete; zstyle ":completion:all:*" insert true; echo REA""DY'
zpty -r z screen '*READY*'
zpty -w z "$LINE"$'\C-t\C-aprint -rl >choices -- \C-e; echo DO""NE'
zpty -r z screen '*DONE*'; tail -n +$((${#${=LINE}})) choices`,
}

func TestShellsComplete(t *testing.T) {
	for shell, asker := range askers {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			path, dir := program(t, shell), t.TempDir()
			for name, text := range map[string]string{
				"completion": Completion(shell, withCommands),
				"qselect":    "#!/bin/sh\nprintf '%s\\n' 17.head '18[2].head' 20.head\n",
				"qstat":      "#!/bin/sh\nprintf '%s\\n' Queue ----- 'batch 0' 'big 0' 'long 0'\n",
			} {
				// A child writes it: a descriptor of ours could leak into a parallel test's fork, and make the file busy.
				write := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(dir, name))
				write.Stdin = strings.NewReader(text)
				testbed.Check(t, write.Run())
			}
			for line, want := range map[string]string{
				"qhold -":        "--help --version -h -t",
				"qhold 1":        "17.head 18[2].head",
				"qsub -q b":      "batch big",
				"tool st":        "start stop",
				"tool start --n": "--nodes",
			} {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				ask := exec.CommandContext(ctx, path, "-c", asker)
				ask.Dir = dir
				ask.Env = []string{"LINE=" + line, "HOME=" + dir, "USER=me", "TERM=vt100", "PATH=" + dir + ":" + os.Getenv("PATH")}
				output, err := ask.CombinedOutput()
				cancel()
				choices := strings.Fields(strings.ReplaceAll(string(output), "=", ""))
				slices.Sort(choices)
				if diff := cmp.Diff(want, strings.Join(choices, " ")); diff != "" || err != nil {
					t.Errorf("%s: error %v (-want +got):\n%s", line, err, diff)
				}
			}
		})
	}
}
