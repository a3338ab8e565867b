package sbatch

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A plan is made of values, and the script learns some of them only when it runs. Each such value goes into the plan
// as a placeholder, which [resolved] turns into a shell variable. NUL bounds a placeholder, since no setting holds one.

// late returns the placeholder for a variable.
func late(variable string) string { return "\x00" + variable + "\x00" }

// latePath is [late] for a variable that holds an absolute path. The plan must see that it is one.
func latePath(variable string) string { return "/" + late("="+variable) }

var placeholder = regexp.MustCompile("('?)(?:/\x00=|\x00)(\\w+)\x00('?)")

// resolved takes shell code whose placeholders stand in single quotes, as all of a plan's values do.
func resolved(code string) string {
	// A variable must stand outside the quotes: one that is beside it goes, and otherwise one is added.
	toggled := map[string]string{"'": "", "": "'"}
	return placeholder.ReplaceAllStringFunc(code, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		return toggled[parts[1]] + `"$` + parts[2] + `"` + toggled[parts[3]]
	})
}

// withLateVariables puts placeholders for the variables in a path.
func withLateVariables(path string) string {
	first := variablePattern.FindStringIndex(path)
	if first != nil && first[0] == 0 {
		name := variableName(path[:first[1]])
		if name == "TMPDIR" {
			// The plan must know this folder, to keep it if a file in it could not be staged out.
			name = "pbs_tmp"
		}
		path = latePath(name) + path[first[1]:]
	}
	return variablePattern.ReplaceAllStringFunc(path, func(reference string) string {
		return late(variableName(reference))
	})
}

// plan returns what a backend would do around the job of a user with that shell.
func (s *Script) plan(userShell string) *jobenv.Plan {
	payload := &backends.Payload{
		Command:     api.Convert[string](s.job.Submission.Command),
		Environment: []string{"PBS_O_WORKDIR=" + latePath("PBS_O_WORKDIR")},
	}
	initDir := s.initDir()
	if initDir != "" {
		payload.Environment = append(payload.Environment, "PBS_O_INITDIR="+initDir)
	}
	user := account.User{Name: late("USER"), Home: latePath("HOME"), Shell: userShell}
	return jobenv.New(s.spec(), payload, user, jobenv.Site{Dir: latePath("pbs_dir"), TmpDir: latePath("pbs_tmp")})
}

func (s *Script) spec() *backends.Spec {
	settings := &s.job.Settings
	var asked []string
	for _, r := range settings.Resources {
		asked = append(asked, r.Name+"="+r.Value)
	}
	spec := &backends.Spec{
		ID: late("SLURM_JOB_ID"), Name: late("SLURM_JOB_NAME"), Queue: cmp.Or(s.job.Queue, late("SLURM_JOB_PARTITION")),
		User: late("USER"), Group: late("pbs_group"), Account: s.job.Slurm.Account,
		Request: s.job.Request, Asked: strings.Join(asked, ","), Shells: settings.Shells, Arguments: settings.Arguments,
		StageIn: s.transfers(settings.Extra().StageIn), StageOut: s.transfers(settings.Extra().StageOut),
	}
	spec.Request.Prologue = withLateVariables(spec.Request.Prologue)
	spec.Request.Epilogue = withLateVariables(spec.Request.Epilogue)
	// The script sets this limit itself.
	spec.Request.FileSize = 0
	if s.isArray() {
		array := late("SLURM_ARRAY_JOB_ID")
		spec.ID, spec.ArrayID = array+"["+late("SLURM_ARRAY_TASK_ID")+"]", array+"[]"
	}
	if settings.ArrayRequest != "" && !settings.IsDirect() {
		spec.Name += "-" + late("SLURM_ARRAY_TASK_ID")
	}
	return spec
}

// initDir returns the folder of -d, or nothing.
func (s *Script) initDir() string {
	dir := s.folderOption("-d", "")
	switch {
	case dir == "":
		return ""
	case dir == s.workDir():
		return latePath("PBS_O_WORKDIR")
	case strings.HasPrefix(dir, "/"):
		return dir
	}
	return latePath("SLURM_SUBMIT_DIR") + "/" + dir
}

func (s *Script) transfers(list string) []backends.Transfer {
	// Admission has refused a list that does not parse.
	parsed, _ := pbs.ParseTransfers(list)
	var transfers []backends.Transfer
	for _, t := range parsed {
		remote := backends.Place{Path: withLateVariables(t.Remote)}
		if !s.isLocal(t.Host) {
			remote.Host = t.Host
		}
		transfers = append(transfers, backends.Transfer{Local: withLateVariables(t.Local), Remote: remote})
	}
	return transfers
}
