package admit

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

// Asked is a caller's settings, by name, for the checks that go beyond one attribute.
type Asked []api.Setting

// Find returns the first setting of that name.
func (list Asked) Find(name string) (api.Setting, bool) {
	i := slices.IndexFunc(list, func(s api.Setting) bool { return s.Name == name })
	if i < 0 {
		return api.Setting{}, false
	}
	return list[i], true
}

// Has reports whether there is a setting of that name.
func (list Asked) Has(name string) bool {
	_, found := list.Find(name)
	return found
}

// Refuse returns a refusal of the named setting. Its detail starts with "file:line:column: " if that is from a script.
func (list Asked) Refuse(code pbs.Code, name, format string, args ...any) *pbs.Error {
	s, _ := list.Find(name)
	why := translate.Finding{Attribute: name, Position: s.Position, Reason: fmt.Sprintf(format, args...)}
	return pbs.Refusef(code, "%s%s", prefix(why.Position), why.Reason).Because(why)
}

// prefix returns "file:line:column: " for a place in a script.
func prefix(at translate.Position) string {
	if at.Line == 0 {
		return ""
	}
	return at.String() + ": "
}

func (list Asked) badValue(name, format string, args ...any) error {
	refusal := list.Refuse(pbs.BadValue, name, format, args...)
	refusal.Subject = name
	return refusal
}

// ApplyTo sets the attributes that are plain settings, after [Asked.TakeDependencies] has taken those that are not.
// needed is what each attribute must at least allow in the job's present state.
func (list Asked) ApplyTo(job *pbs.Job, needed pbs.When) (err error) {
	bytesBefore := ResourceBytes(job)
	for _, s := range list {
		if len(s.Value) > pbs.MaxValueBytes || strings.ContainsRune(string(s.Value), 0) {
			return list.badValue(s.Name, "a value has at most %d bytes, and no NUL", pbs.MaxValueBytes)
		}
		resource, isResource := strings.CutPrefix(s.Name, pbs.ResourcePrefix)
		row := pbs.FindAttribute(s.Name)
		switch {
		case s.Name == pbs.AttrResourceList && s.Value == "" && needed != pbs.WhileRunning:
			job.Resources = slices.DeleteFunc(slices.Clone(job.Resources), func(r pbs.Resource) bool { return !r.Default })
		case isResource && needed == pbs.WhileRunning && resource != "walltime",
			row != nil && row.Settable == pbs.BeforeStart && needed == pbs.WhileRunning:
			return &pbs.Error{Code: pbs.JobRunning, Subject: s.Name}
		case isResource:
			written := translate.Resource{Name: resource, Value: string(s.Value), Position: s.Position}
			err = resourceRefusal(job.SetResource(written))
		case row == nil:
			return list.Refuse(pbs.UnknownAttribute, s.Name, "there is no attribute %q", s.Name)
		case row.Settable < needed:
			return &pbs.Error{Code: pbs.ReadOnly, Subject: s.Name}
		case s.Name == pbs.AttrDepend:
		default:
			err = row.Set(&job.Settings, string(s.Value))
			if err != nil {
				err = list.badValue(s.Name, "%v", err)
			}
		}
		if err != nil {
			return err
		}
	}
	if len(job.Resources) > MaxSettings || (ResourceBytes(job) > maxResourceBytes && ResourceBytes(job) > bytesBefore) {
		return pbs.Refusef(pbs.InvalidRequest, "a job may have at most %d resources, of %d bytes in all",
			MaxSettings, maxResourceBytes)
	}
	if name, err := job.CheckLaunch(); err != nil {
		return list.badValue(name, "%v", err)
	}
	if !job.IsDirect() {
		list.completePaths(job)
	}
	return nil
}

// maxResourceBytes bounds a job's resource list, which is in each accounting record of each of its elements.
const maxResourceBytes = 128 << 10

// ResourceBytes returns the size of the job's resource list.
func ResourceBytes(job *pbs.Job) (size int) {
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
	refusal := &pbs.Error{Code: pbs.BadValue, Subject: pbs.ResourcePrefix + e.Resource, Finding: e.Finding}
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
func (list Asked) completePaths(job *pbs.Job) {
	if list.Has(pbs.AttrOutputPath) || job.OutputPath == "" {
		job.OutputPath = completePath(job, job.OutputPath, 'o')
	}
	if list.Has(pbs.AttrErrorPath) || job.ErrorPath == "" {
		job.ErrorPath = completePath(job, job.ErrorPath, 'e')
	}
	switch {
	case job.Join == "oe" && list.Has(pbs.AttrOutputPath):
		job.ErrorPath = job.OutputPath
	case job.Join == "eo" && list.Has(pbs.AttrErrorPath):
		job.OutputPath = job.ErrorPath
	}
}

func completePath(job *pbs.Job, given string, stream pbs.Stream) string {
	host, file := SplitHost(given)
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

// SplitHost splits "host:path". The host is empty if there is only a path.
func SplitHost(text string) (host, file string) {
	if host, file, found := strings.Cut(text, ":"); found && !strings.ContainsAny(host, "/$") {
		return host, file
	}
	return "", text
}

// ChooseIdentity checks -u and -W group_list against the job's owner, and sets the job's group.
func (list Asked) ChooseIdentity(job *pbs.Job, owner account.User) error {
	for entry := range strings.SplitSeq(job.Extra().UserList, ",") {
		if name, _, _ := strings.Cut(entry, "@"); name != "" && name != owner.Name {
			return list.Refuse(pbs.BadUser, pbs.AttrUserList, "%s cannot run jobs as %s", owner.Name, name)
		}
	}
	job.Group = owner.Groups[0].Name
	if first, _, _ := strings.Cut(job.Extra().GroupList, ","); first != "" {
		job.Group, _, _ = strings.Cut(first, "@")
	}
	if _, member := owner.InGroup(job.Group); !member {
		const form = "%s is not in a group named %s; 'id -Gn' lists the choices"
		return list.Refuse(pbs.BadGroup, pbs.AttrGroupList, form, owner.Name, job.Group)
	}
	return nil
}

// InertSettings returns a finding for each setting that is stored and shown, but that nothing acts on.
func (list Asked) InertSettings(job *pbs.Job) []translate.Finding {
	return job.Inert(func(name string) (translate.Position, bool) {
		s, given := list.Find(name)
		return s.Position, given
	})
}
