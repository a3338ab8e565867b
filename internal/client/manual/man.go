package manual

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// WriteManPages writes NAME.1 for each command, and for each of more help texts, into dir, which it makes if need be.
func WriteManPages(dir string, more ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, p := range pages(more...) {
		if err := os.WriteFile(filepath.Join(dir, p.name+".1"), []byte(p.roff()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (p page) roff() string {
	var out strings.Builder
	fmt.Fprintf(&out, ".TH %s 1 \"\" pbsgate \"pbsgate manual\"\n", strings.ToUpper(p.name))
	// A hyphen at a line's end would look like part of an option or attribute.
	out.WriteString(".nh\n.ad l\n")
	fmt.Fprintf(&out, ".SH NAME\n%s \\- %s\n", p.name, roffText(p.summary))
	for _, s := range p.sections {
		title := cmp.Or(s.title, "Description")
		if title == "Usage" {
			title = "Synopsis"
		}
		fmt.Fprintf(&out, ".SH %s\n", roffText(strings.ToUpper(title)))
		switch kind, _, _ := strings.Cut(s.title, " of "); kind {
		case "Options", "Commands", "Exit status", "Environment":
			for _, e := range s.entries() {
				fmt.Fprintf(&out, ".TP\n\\fB%s\\fR\n%s\n", roffText(e.term), roffText(e.meaning))
			}
		case "", "Syntax", "See also":
			fmt.Fprintf(&out, "%s\n", roffText(strings.Join(s.lines, " ")))
		default:
			out.WriteString(".nf\n")
			for _, line := range s.lines {
				fmt.Fprintf(&out, "%s\n", roffText(line))
			}
			out.WriteString(".fi\n")
		}
	}
	return out.String()
}

// roffText keeps a line from being read as a request, and its dashes and quotes fit to paste into a shell.
func roffText(line string) string {
	line = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`).Replace(line)
	if strings.HasPrefix(line, ".") {
		return `\&` + line
	}
	return line
}
