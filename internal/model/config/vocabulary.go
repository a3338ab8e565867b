package config

import (
	"errors"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// vocabulary is kept for the commands, which read it with [api.VocabularyOf].
type vocabulary struct {
	environments, memory, gpus []string
	lsfUnit, lsfScope          string
}

// LSFSettings returns the lines of the site's lsf.conf.
func (s *Server) LSFSettings() []string {
	return api.VocabularyOf(api.Attributes{
		{Name: api.AttrLSFMemoryUnit, Value: api.Text(s.words.lsfUnit)},
		{Name: api.AttrLSFMemoryScope, Value: api.Text(s.words.lsfScope)},
	}).LSFSettings()
}

func vocabularyRows() []row[Server] {
	type S = Server
	return []row[S]{
		keyedList(api.AttrParallelEnvironments, func(s *S) *[]string { return &s.words.environments }, namedRule).by(Manager),
		list(api.AttrProjects, func(s *S) *[]string { return &s.Projects }, oneWord).by(Manager),
		keyedList(api.AttrMemoryResources, func(s *S) *[]string { return &s.words.memory }, scopedName).by(Manager),
		keyedList(api.AttrGPUResources, func(s *S) *[]string { return &s.words.gpus }, scopedName).by(Manager),
		word(api.AttrLSFMemoryUnit, func(s *S) *string { return &s.words.lsfUnit }, choice("KB", "MB", "GB")).by(Manager),
		word(api.AttrLSFMemoryScope, func(s *S) *string { return &s.words.lsfScope },
			choice(api.PerHost, api.PerSlot, api.PerJob)).by(Manager),
	}
}

// namedRule also takes a rule as Grid Engine's own configuration writes it, with a "$".
func namedRule(value string) (string, error) {
	name, rule, paired := strings.Cut(value, ":")
	if name == "" || !paired {
		return "", errors.New("write NAME:RULE, such as smp:pe_slots or mpi:fill_up")
	}
	rule = strings.TrimPrefix(rule, "$")
	if err := pbs.CheckSlotRule(rule); err != nil {
		return "", err
	}
	return oneWord(name + ":" + rule)
}

func scopedName(value string) (string, error) {
	name, scope, scoped := strings.Cut(value, ":")
	if name == "" || (scoped && scope != api.PerSlot && scope != api.PerJob) {
		return "", errors.New("write NAME, NAME:slot or NAME:job")
	}
	return oneWord(value)
}
