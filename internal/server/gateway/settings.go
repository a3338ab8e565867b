package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// asked is a caller's settings, by name, for the checks that go beyond one attribute.
type asked []api.Setting

func (list asked) find(name string) (api.Setting, bool) {
	i := slices.IndexFunc(list, func(s api.Setting) bool { return s.Name == name })
	if i < 0 {
		return api.Setting{}, false
	}
	return list[i], true
}

func (list asked) has(name string) bool {
	_, found := list.find(name)
	return found
}

// explain returns "file:line:column: " if the named setting comes from a script, then the cause.
func (list asked) explain(name, format string, args ...any) string {
	cause := fmt.Sprintf(format, args...)
	if s, _ := list.find(name); s.Position.Line > 0 {
		return s.Position.String() + ": " + cause
	}
	return cause
}

// applyTo sets the attributes that are plain settings, after [asked.takeDependencies] has taken those that are not.
// needed is what each attribute must at least allow in the job's present state.
func (list asked) applyTo(job *pbs.Job, needed pbs.When) (err error) {
	bytesBefore := resourceBytes(job)
	for _, s := range list {
		if len(s.Value) > pbs.MaxValueBytes || strings.ContainsRune(string(s.Value), 0) {
			return &pbs.Error{Code: pbs.BadValue, Subject: s.Name, Detail: list.explain(s.Name, "a value has at most %d bytes, and no NUL", pbs.MaxValueBytes)}
		}
		resource, isResource := strings.CutPrefix(s.Name, pbs.ResourcePrefix)
		row := pbs.FindAttribute(s.Name)
		switch {
		case isResource && needed == pbs.WhileRunning && resource != "walltime", row != nil && row.Settable == pbs.BeforeStart && needed == pbs.WhileRunning:
			return &pbs.Error{Code: pbs.JobRunning, Subject: s.Name}
		case isResource:
			err = resourceRefusal(job.SetResource(translate.Resource{Name: resource, Value: string(s.Value), Position: s.Position}))
		case row == nil:
			return &pbs.Error{Code: pbs.UnknownAttribute, Detail: list.explain(s.Name, "there is no attribute %q", s.Name)}
		case row.Settable < needed:
			return &pbs.Error{Code: pbs.ReadOnly, Subject: s.Name}
		case s.Name == dependAttribute:
		default:
			if err = row.Set(&job.Settings, string(s.Value)); err != nil {
				err = &pbs.Error{Code: pbs.BadValue, Subject: s.Name, Detail: list.explain(s.Name, "%v", err)}
			}
		}
		if err != nil {
			return err
		}
	}
	if len(job.Resources) > maxSettings || (resourceBytes(job) > maxResourceBytes && resourceBytes(job) > bytesBefore) {
		return pbs.Refusef(pbs.InvalidRequest, "a job may have at most %d resources, of %d bytes in all",
			maxSettings, maxResourceBytes)
	}
	list.completePaths(job)
	return nil
}

// maxResourceBytes bounds a job's resource list, which is in each accounting record of each of its elements.
const maxResourceBytes = 128 << 10

func resourceBytes(job *pbs.Job) (size int) {
	for _, r := range job.Resources {
		size += len(r.Name) + len(r.Value)
	}
	return size
}

// resourceRefusal gives a resource error Torque's wording. Where tools match that, the cause goes into the hint.
func resourceRefusal(err error) error {
	e, ok := errors.AsType[*translate.Error](err)
	if !ok {
		return err
	}
	refusal := &pbs.Error{Code: pbs.BadValue, Subject: pbs.ResourcePrefix + e.Resource}
	switch e.Fault {
	case translate.UnknownResource:
		refusal.Code, refusal.Hint = pbs.UnknownResource, e.Error()
		if e.Resource == "ppn" && e.Finding.Position.Line > 0 {
			// Torque's words alone leave the author of "nodes=1,ppn=8" none the wiser, and no tool writes that.
			refusal.Detail, refusal.Hint = refusal.Hint, ""
		}
	case translate.BadValue:
		refusal.Hint = e.Error()
	case translate.ForeignResource:
		refusal.Code, refusal.Detail = pbs.UnknownResource, e.Error()
	case translate.Conflict:
		refusal.Detail = e.Error()
	}
	return refusal
}

// completePaths gives both output paths a host and a file name, and makes the joined stream follow the other.
func (list asked) completePaths(job *pbs.Job) {
	if list.has("Output_Path") || job.OutputPath == "" {
		job.OutputPath = completePath(job, job.OutputPath, 'o')
	}
	if list.has("Error_Path") || job.ErrorPath == "" {
		job.ErrorPath = completePath(job, job.ErrorPath, 'e')
	}
	switch {
	case job.Join == "oe" && list.has("Output_Path"):
		job.ErrorPath = job.OutputPath
	case job.Join == "eo" && list.has("Error_Path"):
		job.OutputPath = job.ErrorPath
	}
}

func completePath(job *pbs.Job, given string, stream pbs.Stream) string {
	host, file := splitHost(given)
	name := job.DefaultFileName(stream)
	if job.ProIndexes != "" && !job.ID.IsElement() {
		name += "." + pbs.ProIndexMark
	}
	switch {
	case file == "":
		file = path.Join(job.WorkDir, name)
	case strings.HasSuffix(file, "/") && job.ProIndexes == "":
		file += name
	}
	return cmp.Or(host, job.SubmitHost) + ":" + file
}

func splitHost(text string) (host, file string) {
	if host, file, found := strings.Cut(text, ":"); found && !strings.ContainsAny(host, "/$") {
		return host, file
	}
	return "", text
}

// chooseIdentity checks -u and -W group_list against the job's owner, and sets the job's group.
func (list asked) chooseIdentity(job *pbs.Job, owner account.User) error {
	for entry := range strings.SplitSeq(job.UserList, ",") {
		if name, _, _ := strings.Cut(entry, "@"); name != "" && name != owner.Name {
			return pbs.Refusef(pbs.BadUser, "%s", list.explain("User_List", "%s cannot run jobs as %s", owner.Name, name))
		}
	}
	job.Group = owner.Groups[0].Name
	if first, _, _ := strings.Cut(job.GroupList, ","); first != "" {
		job.Group, _, _ = strings.Cut(first, "@")
	}
	if _, member := owner.InGroup(job.Group); !member {
		return pbs.Refusef(pbs.BadGroup, "%s", list.explain("group_list", "%s is not in a group named %s; 'id -Gn' lists the choices", owner.Name, job.Group))
	}
	return nil
}

// inertSettings returns a finding for each setting that is stored and shown, but that nothing acts on.
func (list asked) inertSettings(job *pbs.Job) []translate.Finding {
	return job.Inert(func(name string) (translate.Position, bool) {
		s, given := list.find(name)
		return s.Position, given
	})
}
