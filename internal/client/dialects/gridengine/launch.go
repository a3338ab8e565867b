package gridengine

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// DefaultShell runs the command of -b y.
const DefaultShell = "/bin/bash"

// The exit statuses by which a script asks to be queued again, or to be held in the error state.
const (
	ExitRequeue = 99
	ExitError   = 100
)

// pathIn returns the path of a list of "[[HOST]:]PATH". One path serves all hosts.
func (d *draft) pathIn(o submit.Option) (string, error) {
	var general, located []string
	for entry := range strings.SplitSeq(o.Value(), ",") {
		host, file, found := strings.Cut(entry, ":")
		switch {
		case !found || strings.Contains(host, "/"):
			general = append(general, entry)
		case host == "":
			general = append(general, file)
		default:
			located = append(located, file)
		}
	}
	chosen := slices.Concat(general, located)[0]
	switch {
	case len(general) > 1:
		return "", rejectf(o, "ERROR! two files are specified for the same host").advise("a path must not hold a comma")
	case chosen == "":
		return "", badValue(o).advise("name a path")
	case len(located) > 0:
		d.note(o, translate.Approximated, translate.Reinterpreted.Because("%s is used on every host", chosen))
	}
	return chosen, nil
}

// template puts marks for the names that Grid Engine expands in a path. It goes by their text alone, so that
// $JOB_NAME_1 is expanded and ${JOB_ID} is not.
func template(file string) string {
	marked := strings.NewReplacer(
		"$HOME", pbs.MarkHome, "$USER", pbs.MarkUser, "$JOB_ID", pbs.MarkNumber, "$JOB_NAME", pbs.MarkName,
		"$HOSTNAME", pbs.MarkHost, "$TASK_ID", pbs.IndexOr("0"),
	).Replace(pbs.Literal(file))
	return underHome(marked)
}

func underHome(template string) string {
	if template == "~" || strings.HasPrefix(template, "~/") {
		return pbs.MarkHome + template[1:]
	}
	return template
}

// stream returns what -i, -o or -e does.
func stream(attribute string, word func(*Words) *api.Text) func(*draft, submit.Option) error {
	return func(d *draft, o submit.Option) error {
		file, err := d.pathIn(o)
		*word(&d.words) = api.Text(file)
		d.set(o, attribute, template(file))
		return err
	}
}

func (d *draft) setShell(o submit.Option) error {
	shell, err := d.pathIn(o)
	d.words.Shell = api.Text(shell)
	if err == nil && strings.TrimSpace(shell) == "" {
		return badValue(o).advise("name a program")
	}
	return err
}

func (d *draft) startHere(o submit.Option) error {
	d.words.Dir = api.Text(d.Dir)
	d.set(o, pbs.AttrStartDir, pbs.Literal(d.Dir))
	return nil
}

func (d *draft) startIn(o submit.Option) error {
	dir := o.Value()
	first, _, _ := strings.Cut(dir, "/")
	switch first {
	case ".", "..":
		dir = path.Join(d.Dir, dir)
	case "", "~":
	default:
		d.note(o, translate.Approximated, translate.Reinterpreted.
			Because("nothing in this path is expanded, and it starts at home").Advise("write a full path"))
	}
	d.words.Dir = api.Text(dir)
	d.set(o, pbs.AttrStartDir, underHome(pbs.Literal(dir)))
	return nil
}

// settleLaunch gives the job Grid Engine's defaults for how it starts and ends.
func (d *draft) settleLaunch() {
	defaults := [][2]string{
		{pbs.AttrLaunch, pbs.DirectLaunch}, {pbs.AttrOutputPath, "."}, {pbs.AttrErrorPath, "."},
		{pbs.AttrKillSignals, "KILL"}, {pbs.AttrMailPoints, "n"}, {pbs.AttrRerunable, pbs.FormatBool(false)},
		{pbs.AttrRequeueOnExit, pbs.NonZero(ExitRequeue)},
		{pbs.AttrHoldOnExit, pbs.NonZero(ExitError) + "," + pbs.UnopenedStatuses},
	}
	for _, setting := range defaults {
		if !d.has(setting[0]) {
			d.set(submit.Option{}, setting[0], setting[1])
		}
	}
}

// settleShell lets -S choose the interpreter. A first line that names the same one keeps its options. One that asks for
// a login shell gets its profile, as it does however a site has set shell_start_mode.
func (d *draft) settleShell(script []byte) {
	o, shell := d.given["-S"], string(d.words.Shell)
	if shell == "" {
		return
	}
	var words []string
	if line, found := strings.CutPrefix(string(script[:min(len(script), 256)]), "#!"); found {
		line, _, _ = strings.Cut(line, "\n")
		words = strings.Fields(line)
	}
	if len(words) > 1 && words[0] == shell {
		return
	}
	d.set(o, pbs.AttrShellPathList, shell)
	if slices.Contains(words, "-l") || slices.Contains(words, "--login") {
		login := shell
		if !strings.HasSuffix(shell, "sh") || strings.Contains(shell, " ") {
			login = pbs.UsersShell
		}
		d.set(o, pbs.AttrLoginShell, login)
	}
}

// command returns the program and arguments that run the words of -b y.
func (d *draft) command(words []string) []string {
	if d.noShell {
		return words
	}
	return append(strings.Fields(cmp.Or(string(d.words.Shell), DefaultShell)), "-c", strings.Join(words, " "))
}
