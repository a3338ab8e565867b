// Package manual holds the help of each command, and makes man pages and shell completions from that one text.
//
// A file help/NAME.txt starts with "NAME - summary". Each section has an unindented title that ends in a colon, and
// indented lines. In "Options:", two or more blanks separate an option from its meaning, which may go on over
// more deeply indented lines. A program with subcommands lists them in "Commands:", and their options in
// "Options of NAME:".
package manual

import (
	"embed"
	"strings"
)

//go:embed help/*.txt
var files embed.FS

// Help returns what the command prints for --help.
func Help(command string) (text string, found bool) {
	data, err := files.ReadFile("help/" + command + ".txt")
	return string(data), err == nil
}

// page is a help file in parts.
type page struct {
	name, summary string
	sections      []section
}

// section has an empty title if it is prose between the others. Its lines have lost their two leading blanks.
type section struct {
	title string
	lines []string
}

// entry is an option, an exit status or the like, with its meaning.
type entry struct{ term, meaning string }

// pages returns the pages of the help files, followed by those of more texts in their form.
func pages(more ...string) (all []page) {
	entries, _ := files.ReadDir("help") // What is embedded can be read.
	for _, entry := range entries {
		text, _ := Help(strings.TrimSuffix(entry.Name(), ".txt"))
		all = append(all, parsePage(text))
	}
	for _, text := range more {
		all = append(all, parsePage(text))
	}
	return all
}

func parsePage(text string) page {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	name, summary, _ := strings.Cut(first, " - ")
	p := page{name: name, summary: summary}
	for line := range strings.SplitSeq(rest, "\n") {
		body, indented := strings.CutPrefix(line, "  ")
		last := len(p.sections) - 1
		switch {
		case line == "":
		case !indented && strings.HasSuffix(line, ":"):
			p.sections = append(p.sections, section{title: strings.TrimSuffix(line, ":")})
		case last < 0 || !indented && p.sections[last].title != "":
			p.sections = append(p.sections, section{lines: []string{body}})
		default:
			p.sections[last].lines = append(p.sections[last].lines, body)
		}
	}
	return p
}

func (p page) entries(title string) (entries []entry) {
	for _, s := range p.sections {
		if s.title == title {
			entries = append(entries, s.entries()...)
		}
	}
	return entries
}

func (s section) entries() []entry {
	var entries []entry
	for _, line := range s.lines {
		if last := len(entries) - 1; last >= 0 && strings.HasPrefix(line, " ") {
			entries[last].meaning = strings.TrimSpace(entries[last].meaning + " " + strings.TrimSpace(line))
			continue
		}
		term, meaning, _ := strings.Cut(line, "  ")
		entries = append(entries, entry{term, strings.TrimSpace(meaning)})
	}
	return entries
}
