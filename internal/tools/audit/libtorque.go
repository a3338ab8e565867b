package audit

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

const openThePort = "set server torque_port = 15001"

// servesLibtorque reports whether the site has opened its port for Torque's library.
func (s *Site) servesLibtorque() bool { return s.config.Server.TorquePort.Value != 0 }

// rateLibrary takes a library's name without its suffix. It reports whether that is one of a batch system's.
func (s *Site) rateLibrary(name string) (level Level, p translate.Problem, known bool) {
	switch {
	case name == "libpbs":
		return Fails, translate.Problem{
			Why: "this library speaks PBS Pro's own protocol, which pbsgate does not",
			Fix: "call qsub and qstat or the REST API",
		}, true
	case name != "libtorque" && name != "libdrmaa":
		return Exact, p, false
	case s.servesLibtorque():
		return Exact, translate.Problem{Why: "it is served at torque_port, for as long as libtorque stays installed"}, true
	}
	return Approximated, translate.Problem{
		Why: "it needs Torque's own protocol, which pbsgate speaks only where that is turned on",
		Fix: openThePort + ", and keep libtorque installed",
	}, true
}

// tmCommands start their tasks through Torque's task manager.
var tmCommands = []string{"pbsdcp", "torque-launch"}

// rateTM is for a launcher that needs nothing but TM.
func (s *Site) rateTM() (Level, translate.Problem) {
	if s.servesLibtorque() || s.onlyNative() {
		return Exact, translate.Problem{Why: "the job has Torque's task manager, for as long as libtorque stays installed"}
	}
	return Approximated, translate.Problem{
		Why: "on Slurm, only a job on several nodes has Torque's task manager by default",
		Fix: openThePort + ", and keep libtorque installed",
	}
}

// openMPISetting is how a part of Open MPI is set to tm, by option or by variable.
func openMPISetting(parts string) string {
	return `-(?:g|prte|o)?mca\s+["']?` + parts + `["']?\s+["']?tm|(?:OMPI|PRTE)_MCA_` + parts + `["'\]}]*[\s=]+["']?tm`
}

const wordEnd = `(?:["'\s]|$)`

var (
	// throughTaskManager matches the options and variables that make an MPI start its ranks through Torque.
	throughTaskManager = regexp.MustCompile(`(?:` + openMPISetting(`(?:plm|pls|ras|ess)`) +
		`|-ssi\s+boot\s+tm|LAM_MPI_SSI_boot[\s=]+["']?tm` +
		`|(?:-launcher|-bootstrap|HYDRA_LAUNCHER|HYDRA_BOOTSTRAP)[\s=]+["']?pbs)` + wordEnd)
	// Open MPI's launcher for TM works only with its allocator, which jobs are usually told to leave out.
	tmLauncher  = regexp.MustCompile(`(?:` + openMPISetting(`(?:plm|pls)`) + `)` + wordEnd)
	tmAllocator = regexp.MustCompile(`(?:` + openMPISetting(`ras`) + `)` + wordEnd)
)

// mpiMarks are parts of those, of which most scripts have none.
var mpiMarks = []string{"mca", "MCA_", "boot", "-launcher", "HYDRA_"}

// checkLaunch takes the words of a command, or a line of a program.
func (b *body) checkLaunch(line int, words ...[]byte) {
	if !b.tunesMPI {
		return
	}
	text := bytes.Join(words, []byte(" "))
	if !bytes.Contains(text, []byte("tm")) && !bytes.Contains(text, []byte("pbs")) {
		return
	}
	for _, match := range throughTaskManager.FindAll(text, -1) {
		subject := strings.TrimSpace(strings.NewReplacer(`"`, "", "'", "").Replace(string(match)))
		level, p := b.rateLaunch(match)
		b.add(Finding{Line: line, Level: level, Subject: subject, topic: "MPI through tm"}, p)
	}
}

func (b *body) rateLaunch(setting []byte) (Level, translate.Problem) {
	const dropIt = "drop it, since mpirun finds the job's nodes by itself"
	native := b.site.onlyNative()
	switch {
	case tmLauncher.Match(setting) && !b.names(tmAllocator) && (!native || !b.site.servesLibtorque()):
		p := translate.Problem{
			Why: "Open MPI's launcher tm needs its allocator tm, which jobs leave out", Fix: dropIt + ", or add --mca ras tm",
		}
		if native {
			p.Fix += ", or " + openThePort
		}
		return Fails, p
	case tmAllocator.Match(setting) && !b.names(tmLauncher) && !native:
		return Fails, translate.Problem{
			Why: "with Slurm's launcher, it puts every rank on the first node", Fix: dropIt + ", or add --mca plm tm",
		}
	}
	return b.site.rateTM()
}

// names reports whether the script has a setting anywhere. It searches once, however many commands ask.
func (b *body) names(setting *regexp.Regexp) bool {
	found, searched := b.settings[setting]
	if !searched {
		found = setting.Match(b.text)
		if b.settings == nil {
			b.settings = map[*regexp.Regexp]bool{}
		}
		b.settings[setting] = found
	}
	return found
}

// rateOldCommand is for one of our commands at a path that is not ours.
func (s *Site) rateOldCommand(name string) (Level, translate.Problem) {
	const fix = "call it by its name alone, or put ours there with pbsgate shims install"
	// momctl and tracejob do not go through the server.
	if s.servesLibtorque() && slices.Contains(userCommands, name) && name != "momctl" && name != "tracejob" {
		return Approximated, translate.Problem{
			Why: "the command at this path is Torque's, which works for as long as it stays installed", Fix: fix,
		}
	}
	return Fails, translate.Problem{Why: "the command at this path is not pbsgate's", Fix: fix}
}
