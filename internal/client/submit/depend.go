package submit

import (
	"errors"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Dependency is one request for dependencies, in Torque's words or Moab's.
type Dependency struct {
	pbs.Depends
	// Subject is the request as it was written.
	Subject  string
	Position translate.Position
	// ByName is set if a job is given by its name, which only the server can look up.
	ByName bool
}

// ReadDependencies reads -W depend, -l depend and -W x=depend as the server does. A refusal is a [*translate.Error].
func ReadDependencies(s *api.Submission) ([]Dependency, error) {
	var all []Dependency
	for _, setting := range s.Settings {
		values, option := []string{string(setting.Value)}, "-W depend="
		switch setting.Name {
		case pbs.AttrDepend:
		case pbs.ResourcePrefix + "depend":
			option = "depend="
		case pbs.AttrExtensions:
			values, option = translate.ExtensionValues(string(setting.Value), "depend"), "-W x=depend:"
		default:
			continue
		}
		for _, value := range values {
			d := Dependency{Subject: option + text.Shorten(value, maxShownValue), Position: setting.Position}
			if err := d.read(value, setting.Name != pbs.AttrDepend); err != nil {
				refusal := translate.Finding{
					Level: translate.Refused, Position: d.Position, Subject: d.Subject, Attribute: pbs.AttrDepend,
				}
				return nil, &translate.Error{Fault: translate.BadValue, Finding: refusal.Explain(err)}
			}
			all = append(all, d)
		}
	}
	return all, nil
}

func (d *Dependency) read(value string, asMoab bool) error {
	reader := pbs.DependReader{Named: func(string) ([]pbs.ID, error) {
		d.ByName = true
		return []pbs.ID{{Index: pbs.Plain}}, nil
	}}
	add := reader.Add
	if asMoab {
		add = reader.AddMoab
	}
	if err := add(&d.Depends, value); err != nil {
		return err
	}
	if len(d.Cleared) > 0 {
		return errors.New("the dependency names no job")
	}
	return nil
}
