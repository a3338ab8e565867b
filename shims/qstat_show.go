package shims

import (
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

func (l *jobListing) show() error {
	if l.given.has("x") && !l.pro && !l.given.has("F") {
		for _, group := range l.groups {
			view.JobsXML(l.Stdout, group)
		}
		return nil
	}
	jobs := slices.Concat(l.groups...)
	if l.pro || l.given.has("F") {
		for i, job := range jobs {
			jobs[i] = view.AsPro(job)
		}
	}
	switch {
	case l.given.has("F"):
		return l.showJSON(jobs)
	case l.given.has("f"):
		for _, job := range jobs {
			view.FullJob(l.Stdout, job, !l.given.has("1w"))
		}
	case l.given.has(wideOptions):
		return l.showWide(jobs)
	case len(jobs) > 0 || l.hidFinished:
		return l.showPlain(jobs)
	}
	return nil
}

func (l *jobListing) showPlain(jobs []api.Job) error {
	table := view.Plain{WholeID: l.given.has("l"), Roomy: l.given.has("w"), Progress: l.given.has("p")}
	if table.Progress {
		line, err := l.Client.Line(l.Ctx, api.LineQuery{Sections: []api.Section{api.Active, api.Idle, api.Blocked}})
		if err != nil {
			return err
		}
		table.Unfinished = view.UnfinishedElements(line)
	}
	table.Write(l.Stdout, jobs)
	return nil
}

// showJSON prints a document even if no id was known, since PBS Pro's clients parse it whatever the exit status.
func (l *jobListing) showJSON(jobs []api.Job) error {
	if l.server == "" {
		server, err := l.serverObject()
		if err != nil {
			return err
		}
		l.server = server.Name
	}
	return view.JobsJSON(l.Stdout, view.Stamp{Time: time.Now(), Server: l.server}, jobs)
}

func (l *jobListing) showWide(jobs []api.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	server, err := l.serverObject()
	if err != nil {
		return err
	}
	if l.given.has("T") {
		line, err := l.Client.Line(l.Ctx, api.LineQuery{Sections: []api.Section{api.Idle, api.Blocked}})
		if err != nil {
			return err
		}
		l.wide.Starts = view.NewStarts(line)
		l.wide.Starts.Sort(jobs)
	}
	l.wide.Header(l.Stdout, server)
	for _, job := range jobs {
		l.wide.Row(l.Stdout, job)
	}
	return nil
}
