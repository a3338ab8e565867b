package view

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// momAnswers has the value of each query. As under Torque, totmem and availmem include swap.
func momAnswers(d *api.Diagnosis) map[string]string {
	kilobytes := func(bytes int64) string { return fmt.Sprintf("%dkb", bytes>>10) }
	m, downOnError := d.Daemon, "0"
	if m.DownOnError {
		downOnError = "1"
	}
	var jobs []string
	for _, job := range d.Jobs {
		jobs = append(jobs, job.ID)
	}
	return map[string]string{
		"availmem": kilobytes(m.FreeMemory + m.FreeSwap), "physmem": kilobytes(m.Memory),
		"totmem": kilobytes(m.Memory + m.Swap), "loadave": fmt.Sprintf("%.2f", m.Load), "ncpus": strconv.Itoa(m.CPUs),
		"jobs": strings.Join(jobs, " "), "message": string(d.Message), "opsys": "linux", "version": string(m.Version),
		"down_on_error": downOnError, "status_update_time": strconv.FormatInt(m.StatusUpdateTime, 10),
	}
}

// MomQueries returns what momctl -q can be asked.
func MomQueries() []string { return slices.Sorted(maps.Keys(momAnswers(&api.Diagnosis{}))) }

// MomAnswer writes the line of momctl -q.
func MomAnswer(w io.Writer, host, query string, d *api.Diagnosis) {
	fmt.Fprintf(w, "%12s: %12s = '%s=%s'\n", host, query, query, Line(momAnswers(d)[query]))
}

// MomDiagnosis writes what momctl -d does. Torque's lines that would have no true figure here are left out.
func MomDiagnosis(w io.Writer, d *api.Diagnosis, level int) {
	line := func(from int, format string, args ...any) {
		if level >= from {
			fmt.Fprintln(w, Line(fmt.Sprintf(format, args...)))
		}
	}
	m := d.Daemon
	short, _, _ := strings.Cut(d.Node, ".")
	fmt.Fprintln(w)
	line(0, "Host: %s/%s   Version: %s   PID: %d", short, m.Host, m.Version, m.PID)
	line(0, "Server[0]: %s", d.Server)
	line(0, "  Last Msg To Server:     %d seconds", d.QuietSeconds)
	line(0, "HomeDirectory:          %s", m.SiteFolder)
	line(1, "stdout/stderr spool directory: '%s' (%d blocks available)", m.Spool, m.SpoolBlocks)
	if m.CheckScript != "" {
		line(3, "Node Health Check Script: %s (%d second update interval)", m.CheckScript, m.CheckSeconds)
	}
	line(0, "MOM active:             %d seconds", m.ActiveSeconds)
	line(1, "Server Update Interval: %d seconds", m.UpdateSeconds)
	if d.Message != "" {
		line(0, "MOM Message:            %s", d.Message)
	}
	hasScripts := false
	for _, script := range []struct{ label, name string }{
		{"Prolog:", "prologue"}, {"Parallel Prolog:", "prologue.parallel"},
		{"Epilog:", "epilogue"}, {"Parallel Epilog:", "epilogue.parallel"},
	} {
		if slices.Contains(m.Scripts, script.name) {
			hasScripts = true
			line(1, "%-23s %s/%s (enabled)", script.label, m.SiteFolder, script.name)
		} else if !strings.HasSuffix(script.name, ".parallel") {
			line(2, "%-23s %s/%s (disabled)", script.label, m.SiteFolder, script.name)
		}
	}
	if hasScripts {
		line(1, "Prolog/Epilog Alarm Time:      %d seconds", m.PrologueSeconds)
	}
	for _, job := range d.Jobs {
		used, session := "", ""
		if level >= 2 {
			used = fmt.Sprintf(" cput=%d mem=%d vmem=%d", job.CPUSeconds, job.Memory, job.VirtualMemory)
		}
		if job.Session != 0 {
			session = strconv.Itoa(job.Session)
		}
		line(0, "job[%s]  state=%s%s sidlist=%s", job.ID, job.State, used, session)
	}
	if len(d.Jobs) == 0 {
		line(0, "NOTE:  no local jobs detected")
	} else {
		line(0, "Assigned CPU Count:     %d", d.AssignedCores)
	}
	fmt.Fprint(w, "\ndiagnostics complete\n\n")
}
