package view

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// JobsXML writes the document of qstat -x: a declaration, then all jobs on one line.
func JobsXML(w io.Writer, jobs []api.Job) {
	fmt.Fprint(w, "<?xml version=\"1.0\"?>\n<Data>")
	for _, job := range jobs {
		fmt.Fprintf(w, "<Job><Job_Id>%s</Job_Id>", xmlText(job.ID))
		xmlAttributes(w, job.Attributes)
		fmt.Fprint(w, "</Job>")
	}
	fmt.Fprintln(w, "</Data>")
}

// SubmittedXML writes the answer of msub --xml.
func SubmittedXML(w io.Writer, id string) {
	fmt.Fprintf(w, "<Data><job JobID=\"%s\"/></Data>\n", xmlText(JobNumber(id)))
}

// NodesXML writes the document of pbsnodes -x.
func NodesXML(w io.Writer, nodes []api.Object) {
	fmt.Fprint(w, "<Data>")
	for _, node := range nodes {
		fmt.Fprintf(w, "<Node><name>%s</name>", xmlText(node.Name))
		xmlAttributes(w, node.Attributes)
		fmt.Fprint(w, "</Node>")
	}
	fmt.Fprintln(w, "</Data>")
}

// xmlAttributes nests a run of attributes named "A.b" inside one element A.
func xmlAttributes(w io.Writer, attributes api.Attributes) {
	open := ""
	enter := func(group string) {
		if open != "" && open != group {
			fmt.Fprintf(w, "</%s>", xmlName(open))
		}
		if group != "" && open != group {
			fmt.Fprintf(w, "<%s>", xmlName(group))
		}
		open = group
	}
	for _, a := range attributes {
		group, name, nested := strings.Cut(a.Name, ".")
		if !nested {
			group, name = "", a.Name
		}
		enter(group)
		fmt.Fprintf(w, "<%[1]s>%[2]s</%[1]s>", xmlName(name), xmlText(string(a.Value)))
	}
	enter("")
}

// xmlName makes an element name of a resource name, which a user may have chosen.
func xmlName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-') {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] < 'A' {
		return "_" + name
	}
	return name
}

var xmlEntities = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\'': "&apos;"}

// xmlText differs from xml.EscapeText in using Torque's named entities for quotes, which scripts match as text.
func xmlText(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		switch {
		case int(r) < len(xmlEntities) && xmlEntities[r] != "":
			out.WriteString(xmlEntities[r])
		case r < ' ' && r != '\t' && r != '\n' && r != '\r', r == 0xfffe, r == 0xffff:
			out.WriteRune(unicode.ReplacementChar) // XML 1.0 cannot hold these even as references.
		case isUnsafe(r):
			fmt.Fprintf(&out, "&#%d;", r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
