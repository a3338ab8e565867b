// Package admit holds the checks that a job must pass, which qsub, pbsgate translate and the audit share. A caller,
// settings and a [Site] go in, and a job or a [*pbs.Error] comes out. [Site.Rehearse] takes all the steps, and [Check]
// those that need no site. The package does no I/O.
package admit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// MaxSettings bounds the settings of one request, and the resources of one job.
	MaxSettings = 500
	// MaxHeldBytes bounds the part of a submission that stays in memory with its job.
	MaxHeldBytes = 1 << 20
	// MaxSpans bounds the stretches of an array's elements without rows. They are all in its record.
	MaxSpans = 100_000

	maxKeyBytes = 128
)

// Check makes the refusals that every server with these conventions would make, whoever submits the job. It takes the
// jobs that it depends on for ones that exist.
func Check(s *api.Submission, conventions pbs.Conventions) error {
	if err := checkSizes(s); err != nil {
		return err
	}
	ofJob := slices.DeleteFunc(slices.Clone(s.Settings), func(setting api.Setting) bool {
		return setting.Name == pbs.AttrQueue || setting.Name == pbs.AttrServer
	})
	r := Read(ofJob, AnyJob())
	job := &pbs.Job{ID: pbs.ID{Index: pbs.Plain}, Settings: pbs.Settings{Conventions: conventions}}
	if err := r.apply(job, Vacancy{}); err != nil {
		return err
	}
	if err := r.checkWork(job, s, new(pbs.RequestCache)); err != nil {
		return err
	}
	return r.makeArray(job, &config.Server{})
}

// AnyJob returns a reader of dependencies for which every name is that of a job.
func AnyJob() pbs.DependReader {
	return pbs.DependReader{Named: func(string) ([]pbs.ID, error) { return []pbs.ID{{Index: pbs.Plain}}, nil }}
}

// checkSizes refuses a submission that is too large to keep, or whose variables could not be set.
func checkSizes(s *api.Submission) error {
	size := 0
	for i, entry := range slices.Concat(s.Environment, s.Command) {
		size += len(entry)
		unnamed := i < len(s.Environment) && strings.Index(string(entry), "=") < 1
		if unnamed || strings.ContainsRune(string(entry), 0) {
			const reason = "a variable is NAME=value, and neither it nor an argument may hold NUL"
			return pbs.Refusef(pbs.InvalidRequest, reason)
		}
	}
	switch {
	case len(s.Script) > pbs.MaxScriptBytes:
		return pbs.Refusef(pbs.InvalidRequest, "a script may have at most %d bytes", pbs.MaxScriptBytes)
	case size > pbs.MaxEnvironmentBytes:
		const form = "the variables and arguments may have at most %d bytes"
		return pbs.Refusef(pbs.InvalidRequest, form, pbs.MaxEnvironmentBytes)
	case len(s.Key) > maxKeyBytes || len(s.Settings) > MaxSettings:
		const form = "a key may have at most %d bytes, and a job at most %d settings"
		return pbs.Refusef(pbs.InvalidRequest, form, maxKeyBytes, MaxSettings)
	case HeldBytes(s.Settings, s.Findings) > MaxHeldBytes:
		return pbs.Refusef(pbs.InvalidRequest, "the settings and findings may have at most %d bytes", MaxHeldBytes)
	}
	return nil
}

// HeldBytes returns the size of what stays in memory with a job.
func HeldBytes(settings []api.Setting, findings []translate.Finding) (size int) {
	for _, s := range settings {
		size += len(s.Name) + len(s.Value) + len(s.Position.File)
	}
	for _, f := range findings {
		size += len(f.Level) + len(f.Subject) + len(f.Reason) + len(f.Position.File)
	}
	return size
}

// Request is a new job's settings, with their lists read.
type Request struct {
	Settings Asked
	Depends  pbs.Depends
	// Indexes and slotLimit are what -t or -J asks for.
	Indexes   pbs.IndexSet
	slotLimit int
	// These refusals wait for their turn, since a repeated submission gets its first answer.
	dependsErr, indexesErr error
}

// Read reads the dependencies and the array's indexes, which can take long. The later steps are quick.
func Read(settings Asked, reader pbs.DependReader) Request {
	var r Request
	r.Settings, r.Depends, r.dependsErr = settings.TakeDependencies(reader)
	latest := map[string]string{}
	for _, setting := range r.Settings {
		latest[setting.Name] = string(setting.Value)
	}
	indexes := cmp.Or(latest[pbs.AttrProIndexes], latest[pbs.AttrArrayRequest])
	r.Indexes, r.slotLimit, r.indexesErr = pbs.ParseArrayRequest(indexes)
	return r
}

// apply gives the job its settings, and checks each by itself.
func (r *Request) apply(job *pbs.Job, v Vacancy) error {
	if r.dependsErr != nil {
		return r.dependsErr
	}
	err := r.Settings.ApplyTo(job, pbs.AtSubmission)
	job.NoRerun = job.NoRerun || job.Interactive
	if err != nil {
		return err
	}
	return r.Settings.LayOutSlots(job, v)
}

// checkWork checks that the job has something to run, and that its dependencies and resources make sense as a whole.
func (r *Request) checkWork(job *pbs.Job, s *api.Submission, requests *pbs.RequestCache) error {
	switch {
	case s.Script == "" && len(s.Command) == 0 && !job.Interactive:
		return pbs.Refusef(pbs.InvalidRequest, "the job has neither a script nor a command")
	case len(r.Depends.Cleared) > 0:
		return r.Settings.Refuse(pbs.BadDependency, pbs.AttrDepend, "the dependency names no job")
	}
	_, _, err := requests.Request(&job.Settings)
	return resourceRefusal(err)
}
