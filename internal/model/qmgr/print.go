package qmgr

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Print writes the script that makes the objects again. It leaves out status, and objects that have nothing else.
func Print(w io.Writer, kind api.Kind, objects []api.Object) { PrintOver(w, kind, objects, nil) }

// PrintOver is [Print] for a server that has some of the objects. existing has, by name, the lines to write in place of
// an object's creation.
func PrintOver(w io.Writer, kind api.Kind, objects []api.Object, existing map[string]string) {
	if kind == api.Node || kind == api.Backend {
		objects = slices.DeleteFunc(slices.Clone(objects), isOnlyStatus)
	}
	if len(objects) == 0 {
		return
	}
	fmt.Fprintf(w, "#\n# %s\n#\n", heading(kind))
	for _, object := range objects {
		settings := settingsOf(kind, object)
		if kind == api.Server {
			printSettings(w, kind, "", settings)
			continue
		}
		fmt.Fprintf(w, "#\n# Create and define %s %s\n#\n", kind, object.Name)
		if lines, exists := existing[object.Name]; exists {
			fmt.Fprint(w, lines)
			printSettings(w, kind, object.Name, settings)
			continue
		}
		if kind == api.Backend {
			PrintCreation(w, kind, object.Name, settings)
			continue
		}
		PrintCreation(w, kind, object.Name, firstHost(kind, settings))
		printSettings(w, kind, object.Name, settings)
	}
}

// PrintDirective writes a create or a set as one line, which takes effect whole or not at all.
func PrintDirective(w io.Writer, d *api.Directive) {
	fmt.Fprintf(w, "%s %s %s", d.Command, d.Kind, d.Name)
	separator := " "
	for _, c := range d.Changes {
		fmt.Fprintf(w, "%s%s %s %s", separator, c.Name, c.Operator, quote(c.Value))
		separator = ", "
	}
	fmt.Fprintln(w)
}

func heading(kind api.Kind) string {
	switch kind {
	case api.Server:
		return "Set server attributes."
	case api.QOS:
		return "Create each QOS and set its attributes."
	case api.Node:
		return "Create nodes and set their properties."
	default:
		return "Create " + string(kind) + "s and set their attributes."
	}
}

// isOnlyStatus is true of what qmgr did not create, such as the nodes of a Slurm backend.
func isOnlyStatus(object api.Object) bool {
	return len(object.Attributes) > 0 &&
		!slices.ContainsFunc(object.Attributes, func(a api.Attribute) bool { return !a.ReadOnly })
}

func settingsOf(kind api.Kind, object api.Object) api.Attributes {
	var settings api.Attributes
	for _, a := range object.Attributes {
		if kind == api.Node && a.Name == "state" {
			// The rest of a node's state is what the server sees, not what a manager chose.
			offline := strings.Contains(string(a.Value), "offline")
			a.Value, a.Members = "free", nil
			if offline {
				a.Value = "offline"
			}
		}
		if !a.ReadOnly {
			settings = append(settings, a)
		}
	}
	return settings
}

// printSettings ends a reservation with its start and its days, on one line: it takes effect with the first of them
// that is set, by when all the rest must be there.
func printSettings(w io.Writer, kind api.Kind, name string, settings api.Attributes) {
	subject, last := strings.TrimSpace(string(kind)+" "+name), &api.Directive{Command: api.Set, Kind: kind, Name: name}
	for _, a := range settings {
		if kind == api.Reservation && (a.Name == "start" || a.Name == "days") {
			last.Changes = append(last.Changes, api.Change{Name: a.Name, Operator: "=", Value: string(a.Value)})
			continue
		}
		members, operator := a.Members, "="
		if len(members) == 0 {
			members = []string{string(a.Value)}
		}
		for _, member := range members {
			fmt.Fprintf(w, "set %s %s %s %s\n", subject, a.Name, operator, quote(member))
			operator = "+="
		}
	}
	if len(last.Changes) > 0 {
		PrintDirective(w, last)
	}
}

// firstHost goes on a reservation's create line: one that was made but refused its hosts would take all nodes.
func firstHost(kind api.Kind, settings api.Attributes) api.Attributes {
	host, _, _ := strings.Cut(settings.Get("hosts"), ",")
	if kind != api.Reservation || host == "" {
		return nil
	}
	return api.Attributes{{Name: "hosts", Value: api.Text(host)}}
}

// PrintCreation writes a create line with settings, which are then checked as a whole.
func PrintCreation(w io.Writer, kind api.Kind, name string, settings api.Attributes) {
	d := &api.Directive{Command: api.Create, Kind: kind, Name: name}
	for _, a := range settings {
		d.Changes = append(d.Changes, api.Change{Name: a.Name, Operator: "=", Value: string(a.Value)})
	}
	PrintDirective(w, d)
}

// quote keeps to Torque's two kinds of quote wherever they can hold the value.
func quote(value string) string {
	printable := !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) })
	switch {
	case !printable:
	case value != "" && value[0] != '=' && !strings.ContainsAny(value, " ,;#\"'\\\u201c\u201d\u201e\u2018\u2019"):
		return value
	case !strings.Contains(value, `"`):
		return `"` + value + `"`
	case !strings.Contains(value, `'`):
		return `'` + value + `'`
	}
	return "$" + strconv.Quote(value)
}
