package admit

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// TakeDependencies reads all dependencies that the settings ask for, in Torque's words or Moab's. In the settings that
// it returns, each has become a "depend" without a value. The gateway's goroutine must not call it.
func (list Asked) TakeDependencies(reader pbs.DependReader) (rest Asked, depends pbs.Depends, err error) {
	for _, s := range list {
		values, read := []string{string(s.Value)}, reader.AddMoab
		switch s.Name {
		case pbs.AttrDepend:
			read = reader.Add
		case pbs.ResourcePrefix + pbs.AttrDepend:
		case pbs.AttrExtensions:
			var others string
			values, others = cutMoabDependencies(string(s.Value))
			if others != "" || values == nil {
				rest = append(rest, api.Setting{Name: s.Name, Value: api.Text(others), Position: s.Position})
			}
		default:
			rest = append(rest, s)
			continue
		}
		for _, value := range values {
			rest = append(rest, api.Setting{Name: pbs.AttrDepend, Position: s.Position})
			if cause := read(&depends, value); cause != nil {
				return list, depends, Asked{s}.Refuse(pbs.BadDependency, s.Name, "depend=%.200s: %v", value, cause)
			}
		}
	}
	return rest, depends, nil
}

// cutMoabDependencies takes the entries "depend:VALUE" and "depend=VALUE" out of a value of -W x=.
func cutMoabDependencies(extensions string) (values []string, others string) {
	var kept []string
	for entry := range strings.SplitSeq(extensions, ";") {
		if name, value := translate.CutExtension(strings.Trim(entry, ` "'`)); name == pbs.AttrDepend {
			values = append(values, strings.Trim(value, `"'`))
		} else {
			kept = append(kept, entry)
		}
	}
	return values, strings.Join(kept, ";")
}
