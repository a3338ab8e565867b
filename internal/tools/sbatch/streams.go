package sbatch

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const discard = "/dev/null"

var variablePattern = regexp.MustCompile(`\$(\{[A-Za-z_]\w*\}|[A-Za-z_]\w*)`)

func variableName(reference string) string { return strings.Trim(reference, "${}") }

// addStreams names the output files. Slurm starts the script in PBS_O_WORKDIR, and relative names are relative to it.
func (s *Script) addStreams() {
	settings := &s.job.Settings
	if dir := s.workDir(); dir != "" {
		s.add("", "--chdir="+dir)
	}
	switch settings.Join {
	case "oe":
		s.add(pbs.AttrOutputPath, "--output="+s.pattern('o', pbs.AttrOutputPath, settings.OutputPath))
	case "eo":
		s.add(pbs.AttrErrorPath, "--output="+s.pattern('e', pbs.AttrErrorPath, settings.ErrorPath))
	default:
		s.add(pbs.AttrOutputPath, "--output="+s.pattern('o', pbs.AttrOutputPath, settings.OutputPath))
		s.add(pbs.AttrErrorPath, "--error="+s.pattern('e', pbs.AttrErrorPath, settings.ErrorPath))
	}
}

// workDir returns the folder of -w or -d, relative if it was written so, or nothing for the folder of submission.
func (s *Script) workDir() string { return s.folderOption("-w", s.folderOption("-d", "")) }

func (s *Script) folderOption(name, otherwise string) string {
	i := slices.IndexFunc(s.job.Written.Options,
		func(o translate.Resource) bool { return o.Name == name && o.Value != "" })
	if i < 0 {
		return otherwise
	}
	first, rest, _ := strings.Cut(s.job.Written.Options[i].Value, "/")
	switch first {
	case "~", "$HOME", "${HOME}":
		return path.Join(s.job.Home, rest)
	case "$PWD", "${PWD}", "$PBS_O_WORKDIR", "${PBS_O_WORKDIR}":
		return cmp.Or(rest, ".")
	}
	return s.job.Written.Options[i].Value
}

func (s *Script) isLocal(host string) bool {
	return host == "" || host == "localhost" || translate.SameHost(host, s.job.Host)
}

// pattern returns the name that Torque or PBS Pro would give a stream's file, in the notation of sbatch.
func (s *Script) pattern(stream pbs.Stream, setting, given string) string {
	settings := &s.job.Settings
	number := "%j"
	if s.isArray() {
		number = "%A"
	}
	name := literal(path.Base(settings.Name)) + "." + string(stream) + number
	file := s.expand(setting, s.localPath(setting, given))
	if strings.IndexByte(settings.Keep, byte(stream)) >= 0 && !strings.Contains(settings.Keep, "d") {
		s.remark(setting, translate.Ignored, "-k keeps this stream in the home folder")
		file = literal(s.job.Home) + "/"
		if settings.ArrayRequest != "" {
			return file + literal(path.Base(settings.Name)) + "-%a." + string(stream) + number
		} else if settings.ProIndexes != "" {
			return file + name + ".%a"
		}
	}
	if strings.Contains(file+name, `\`) {
		s.remark("", translate.Refused, "Slurm drops a backslash from the name of an output file; choose another name")
	}
	inFolder := file == "" || strings.HasSuffix(file, "/")
	switch {
	case file == discard:
		return file
	case settings.ProIndexes != "" && file == "":
		return name + ".%a"
	case settings.ProIndexes != "" && inFolder:
		return file + "%A[%a]" + map[pbs.Stream]string{'o': ".OU", 'e': ".ER"}[stream]
	case inFolder:
		file += name
	}
	if settings.ArrayRequest != "" {
		file += "-%a"
	}
	return file
}

// localPath drops the host, and gives a path that was written relative that form again, so that the script can be
// moved.
func (s *Script) localPath(setting, given string) string {
	if host, file, found := strings.Cut(given, ":"); found && !strings.ContainsAny(host, "/$") {
		if !s.isLocal(host) {
			s.remark(setting, translate.Approximated,
				"the file is written under this path on the job's first node, and not copied to "+host)
		}
		if file != "" && !path.IsAbs(file) && !strings.HasPrefix(file, "$") {
			return s.job.Home + "/" + file
		}
		return file
	}
	if rest, inside := strings.CutPrefix(given, strings.TrimSuffix(s.job.Settings.WorkDir, "/")+"/"); inside &&
		slices.Contains(s.job.Written.Relative, given) {
		return cmp.Or(rest, "./")
	}
	return given
}

func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// expand turns the variables in a path into Slurm's patterns, or into their values.
func (s *Script) expand(setting, file string) string {
	values := map[string]string{
		"PBS_JOBID": "%j", "PBS_JOBNAME": literal(s.job.Settings.Name), "USER": "%u", "LOGNAME": "%u", "PBS_O_LOGNAME": "%u",
		"HOME": literal(s.job.Home), "PBS_O_HOME": literal(s.job.Home), "PBS_O_WORKDIR": ".",
	}
	if s.job.Queue != "" {
		values["PBS_QUEUE"] = literal(s.job.Queue)
	}
	file = literal(file)
	if s.isArray() {
		values["PBS_JOBID"], values["PBS_ARRAY_ID"] = "%A[%a]", "%A[]"
		values["PBS_ARRAYID"], values["PBS_ARRAY_INDEX"] = "%a", "%a"
	}
	if s.job.Settings.ProIndexes != "" {
		file = strings.ReplaceAll(file, pbs.ProIndexMark, "%a")
	} else if s.isArray() {
		values["PBS_JOBNAME"] += "-%a"
	}
	for _, v := range slices.Backward(s.job.Written.Variables) {
		if _, set := values[v.Name]; !set && !v.Inherited {
			values[v.Name] = literal(v.Value)
		}
	}
	return variablePattern.ReplaceAllStringFunc(file, func(reference string) string {
		value, known := values[variableName(reference)]
		if !known {
			s.remark(setting, translate.Approximated,
				"Slurm expands no variable in a file's name, so "+reference+" stays as it is")
			return reference
		}
		return value
	})
}
