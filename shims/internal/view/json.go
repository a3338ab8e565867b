package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Stamp is what heads each of PBS Pro's JSON documents.
type Stamp struct {
	Time   time.Time
	Server string
}

// jsonObject keeps its members in order, which a map would not.
type jsonObject []jsonMember

type jsonMember struct {
	name string
	// value is anything that encoding/json takes.
	value any
}

func (o jsonObject) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	out.WriteByte('{')
	for i, m := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := encoder.Encode(m.name); err != nil {
			return nil, err
		}
		out.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

// JobsJSON writes the document of qstat -f -F json. Pass the jobs through [AsPro] first.
func JobsJSON(w io.Writer, stamp Stamp, jobs []api.Job) error {
	members := make(jsonObject, len(jobs))
	for i, job := range jobs {
		members[i] = jsonMember{job.ID, jsonAttributes(job.Attributes)}
	}
	return writeJSON(w, stamp, "Jobs", members)
}

// ObjectsJSON writes queues, nodes or the server in the form of [JobsJSON].
func ObjectsJSON(w io.Writer, stamp Stamp, kind api.Kind, objects []api.Object) error {
	members := make(jsonObject, len(objects))
	for i, object := range objects {
		members[i] = jsonMember{object.Name, jsonAttributes(object.Attributes)}
	}
	if kind == api.Node {
		return writeJSON(w, stamp, "nodes", members)
	}
	return writeJSON(w, stamp, title(kind), members)
}

func writeJSON(w io.Writer, stamp Stamp, key string, members jsonObject) error {
	document := jsonObject{
		{"timestamp", stamp.Time.Unix()},
		{"pbs_version", ProVersion},
		{"pbs_server", stamp.Server},
		{key, members},
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	// encoding/json lets through the control characters above ASCII's.
	var safe bytes.Buffer
	for _, r := range text.String() {
		if r > '~' && isUnsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

func jsonAttributes(attributes api.Attributes) jsonObject {
	object := jsonObject{}
	groups := map[string]*jsonObject{}
	for _, a := range attributes {
		group, name, nested := strings.Cut(a.Name, ".")
		switch {
		case nested:
			if groups[group] == nil {
				groups[group] = &jsonObject{}
				object = append(object, jsonMember{group, groups[group]})
			}
			*groups[group] = append(*groups[group], jsonMember{name, jsonValue(name, dated(a))})
		case a.Name == pbs.AttrVariableList:
			object = append(object, jsonMember{a.Name, jsonVariables(string(a.Value))})
		default:
			object = append(object, jsonMember{a.Name, jsonValue(a.Name, dated(a))})
		}
	}
	return object
}

// numeric names the attributes and resources that are JSON numbers. A job named "7" keeps a string for a name.
var numeric = []string{
	"Exit_status", "Priority", "session_id", "run_count", "array_index", "Remaining", "total_jobs", "max_running",
	"ncpus", "ngpus", "nodect", "mpiprocs", "ompthreads", "procs", "np", "gpus",
}

func jsonValue(name, text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && slices.Contains(numeric, name) {
		return n
	}
	return text
}

// jsonVariables reads a Variable_List, in which a backslash protects the next byte.
func jsonVariables(list string) jsonObject {
	variables := jsonObject{}
	var entry []byte
	for i := 0; i <= len(list); i++ {
		if i < len(list) && list[i] != ',' {
			if list[i] == '\\' && i+1 < len(list) {
				i++
			}
			entry = append(entry, list[i])
			continue
		}
		if name, value, _ := strings.Cut(string(entry), "="); name != "" {
			variables = append(variables, jsonMember{name, value})
		}
		entry = entry[:0]
	}
	return variables
}
