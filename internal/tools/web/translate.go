package web

import (
	"context"

	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/translate"
)

// Translator does what `pbsgate translate` does, for a backend of the server's unless that is empty. With
// forSbatch, the preview has the script for sbatch.
type Translator func(ctx context.Context, script, backend string, forSbatch bool) (*preview.Preview, error)

type pasted struct {
	Script    string `json:"script"`
	Backend   string `json:"backend"`
	ForSbatch bool   `json:"for_sbatch"`
}

type translation struct {
	Dialect  string          `json:"dialect"`
	Accepted bool            `json:"accepted"`
	Jobs     []translatedJob `json:"jobs"`
	Sbatch   string          `json:"sbatch,omitempty"`
}

type translatedJob struct {
	Request  []string            `json:"request,omitempty"`
	Slurm    []string            `json:"slurm,omitempty"`
	Findings []translate.Finding `json:"findings"`
}

func (s *Server) translate(ctx context.Context, given *pasted) (*translation, error) {
	p, err := s.Translate(ctx, given.Script, given.Backend, given.ForSbatch)
	if err != nil {
		return nil, err
	}
	out := &translation{Dialect: p.Dialect, Accepted: p.Accepted, Sbatch: p.Script}
	for _, job := range append([]*preview.Preview{p}, p.Later...) {
		out.Jobs = append(out.Jobs, translatedJob{job.RequestLines(), job.SlurmLines(), job.Findings})
	}
	return out, nil
}
