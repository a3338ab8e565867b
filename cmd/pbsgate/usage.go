package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/period"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/translate"
)

type usageCommand struct {
	By      api.UsageKey  `enum:"user,group,account,queue,backend" default:"user"`
	Since   string        `placeholder:"TIME"`
	Until   string        `placeholder:"TIME"`
	Step    api.UsageStep `enum:",hour,day,week,month" default:"" placeholder:"STEP"`
	User    []string      `short:"u" placeholder:"NAME"`
	Group   []string      `placeholder:"NAME"`
	Account []string      `placeholder:"NAME"`
	Queue   []string      `short:"q" placeholder:"NAME"`
	Backend []string      `placeholder:"NAME"`
	Format  string        `enum:"table,csv,json" default:"table"`

	period period.Period
}

func (c *usageCommand) Validate() (err error) {
	if c.Since == "" && c.Until == "" {
		c.Since = time.Now().AddDate(0, 0, -30).Format(time.DateOnly)
	}
	c.period, err = period.Parse(c.Since, c.Until, time.Now())
	return err
}

func (c *usageCommand) Run(ctx context.Context) error {
	server := client.FromEnvironment()
	defer server.Close()
	usage, err := server.Usage(ctx, api.UsageQuery{
		By: c.By, Step: c.Step, Since: c.period.Since, Until: c.period.Until, Users: c.User, Groups: c.Group,
		Accounts: c.Account, Queues: c.Queue, Backends: c.Backend,
	})
	if err != nil {
		return err
	}
	if usage.Incomplete != "" {
		fmt.Fprintln(os.Stderr, "pbsgate:", usage.Incomplete)
	}
	switch c.Format {
	case "json":
		return printJSON(c.keyed(usage.Rows))
	case "csv":
		return c.printCSV(usage.Rows)
	}
	return c.printTable(usage)
}

// keyedRow also has its name under the word that heads that column in the other formats.
type keyedRow struct {
	User    *api.Text `json:"user,omitempty"`
	Group   *api.Text `json:"group,omitempty"`
	Account *api.Text `json:"account,omitempty"`
	Queue   *api.Text `json:"queue,omitempty"`
	Backend *api.Text `json:"backend,omitempty"`
	api.UsageRow
}

func (c *usageCommand) keyed(rows []api.UsageRow) []keyedRow {
	keyed := make([]keyedRow, len(rows))
	for i, row := range rows {
		nameIf := func(key api.UsageKey) *api.Text {
			if key != c.By {
				return nil
			}
			return &row.Name
		}
		keyed[i] = keyedRow{
			nameIf(api.PerUser), nameIf(api.PerGroup), nameIf(api.PerAccount), nameIf(api.PerQueue), nameIf(api.PerBackend), row,
		}
	}
	return keyed
}

// withStep puts the step's cell ahead of the others, if the period is divided.
func (c *usageCommand) withStep(step string, cells ...string) []string {
	if c.Step == "" {
		return cells
	}
	return append([]string{step}, cells...)
}

func (c *usageCommand) stepOf(row api.UsageRow) string {
	layout := map[api.UsageStep]string{api.Hourly: "2006-01-02T15:04", api.Monthly: "2006-01"}[c.Step]
	return time.Unix(row.Start, 0).Format(cmp.Or(layout, time.DateOnly))
}

func (c *usageCommand) printCSV(rows []api.UsageRow) error {
	records := [][]string{c.withStep(string(c.Step), string(c.By), "jobs", "failed", "core_hours", "gpu_hours",
		"mean_wait", "longest_wait", "efficiency")}
	decimal := func(n float64) string { return strconv.FormatFloat(n, 'f', 4, 64) }
	for _, row := range rows {
		efficiency := ""
		if row.Efficiency != nil {
			efficiency = decimal(*row.Efficiency)
		}
		records = append(records, c.withStep(c.stepOf(row), text.Cell(row.Name), fmt.Sprint(row.Jobs),
			fmt.Sprint(row.Failed), decimal(row.CoreHours), decimal(row.GPUHours), fmt.Sprintf("%.1f", row.MeanWait),
			fmt.Sprint(row.LongestWait), efficiency))
	}
	return csv.NewWriter(os.Stdout).WriteAll(records)
}

func (c *usageCommand) printTable(usage *api.Usage) error {
	whose := "Finished jobs"
	if usage.OwnOnly {
		whose = "Your own finished jobs"
	}
	if len(usage.Rows) == 0 {
		fmt.Printf("%s %s: none.\n", whose, c.period)
		return nil
	}
	fmt.Printf("%s %s:\n\n", whose, c.period)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	printRow := func(step, name string, row api.UsageRow) {
		efficiency := "-"
		if row.Efficiency != nil {
			efficiency = fmt.Sprintf("%.0f%%", 100**row.Efficiency)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%.2f\t%.2f\t%s\t%s\t%s\n", strings.Join(c.withStep(step, name), "\t"), row.Jobs,
			row.Failed, row.CoreHours, row.GPUHours, translate.FormatTime(time.Duration(row.MeanWait)*time.Second),
			translate.FormatTime(time.Duration(row.LongestWait)*time.Second), efficiency)
	}
	fmt.Fprintf(table, "%s\tJOBS\tFAILED\tCORE-HOURS\tGPU-HOURS\tMEAN WAIT\tLONGEST WAIT\tEFFICIENCY\n",
		strings.ToUpper(strings.Join(c.withStep(string(c.Step), string(c.By)), "\t")))
	for _, row := range usage.Rows {
		printRow(c.stepOf(row), cmp.Or(printable(row.Name), "-"), row)
	}
	printRow("", "(total)", usage.Total)
	return table.Flush()
}
