package audit

import (
	"bufio"
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

// The page stays small however large the site is. The JSON has everything.
const (
	chartedCauses = 10
	pageCauses    = 100
	pageUsers     = 20
	pageFiles     = 100
	pageFindings  = 60
)

//go:embed report.html
var pageSource string

// page is a report as its template needs it.
type page struct {
	*Report
	Headline                string
	Facts                   []fact
	Bars                    []bar
	Stopping                int
	Charted, Listed         []*Cause
	Affected                []*User
	AffectedCount           int
	Worst                   []*File
	Imperfect               int
	MostScripts, MostUsers  int
	MostHours, BlockedHours float64
	BlockedScripts          int
}

// bar is a whole, split by level.
type bar struct {
	Name, Total string
	Segments    []segment
}

// segment has its start and width in percent.
type segment struct {
	Level        Level
	Start, Width float64
	Label        string
}

// WriteHTML writes one page that needs nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"plain":    text.Printable,
		"grouped":  grouped,
		"counted":  counted,
		"hours":    hours,
		"reach":    r.reach,
		"of":       func(part, whole int) float64 { return 100 * ratio(part, whole) },
		"ofHours":  func(part, whole float64) float64 { return 100 * ratio(part, whole) },
		"findings": func(f *File) []Finding { return first(f.Findings, pageFindings) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	return cmp.Or(t.Execute(out, r.page()), out.Flush())
}

func first[T any](list []T, most int) []T { return list[:min(len(list), most)] }

func (r *Report) page() *page {
	p := &page{
		Report: r, Headline: r.headline(), Facts: r.facts(), Charted: first(r.Causes, chartedCauses),
		Listed: first(r.Causes, pageCauses), BlockedScripts: r.Levels[Fails].Scripts + r.Levels[Refused].Scripts,
		BlockedHours: r.Levels[Fails].CoreHours + r.Levels[Refused].CoreHours,
	}
	whole := func(n float64) string { return grouped(int(n)) }
	p.addBar("Scripts", whole, func(s Share) float64 { return float64(s.Scripts) })
	p.addBar("Core-hours", hours, func(s Share) float64 { return s.CoreHours })
	p.addBar("Directives", whole, func(s Share) float64 { return float64(s.Directives) })
	for _, c := range r.Causes {
		if c.Level >= Fails {
			p.Stopping++
		}
	}
	for _, c := range p.Charted {
		p.MostScripts = max(p.MostScripts, c.Scripts)
		p.MostUsers = max(p.MostUsers, c.Users)
		p.MostHours = max(p.MostHours, c.CoreHours)
	}
	affected := slices.DeleteFunc(slices.Clone(r.Users),
		func(u *User) bool { return u.BlockedScripts == 0 && u.BlockedCoreHours == 0 })
	p.Affected, p.AffectedCount = first(affected, pageUsers), len(affected)
	imperfect := slices.DeleteFunc(slices.Clone(r.Files), func(f *File) bool { return f.Verdict == Exact })
	slices.SortStableFunc(imperfect, func(a, b *File) int {
		return cmp.Or(cmp.Compare(b.Verdict/Fails, a.Verdict/Fails), cmp.Compare(b.CoreHours, a.CoreHours),
			cmp.Compare(b.Verdict, a.Verdict))
	})
	p.Worst, p.Imperfect = first(imperfect, pageFiles), len(imperfect)
	return p
}

func (p *page) addBar(name string, text func(float64) string, amountOf func(Share) float64) {
	total, start := 0.0, 0.0
	for _, s := range p.Levels {
		total += amountOf(s)
	}
	b := bar{Name: name, Total: text(total)}
	for _, s := range p.Levels {
		if share := ratio(amountOf(s), total); share > 0 {
			b.Segments = append(b.Segments,
				segment{s.Level, 100 * start, 100 * share, text(amountOf(s)) + " (" + percent(share) + ")"})
			start += share
		}
	}
	if total > 0 {
		p.Bars = append(p.Bars, b)
	}
}
