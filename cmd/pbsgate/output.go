package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

type outputCommand struct {
	List   outputListCommand   `cmd:"" default:"1"`
	Fetch  outputFetchCommand  `cmd:""`
	Remove outputRemoveCommand `cmd:""`
}

type outputListCommand struct{}

func (outputListCommand) Run(ctx context.Context) error {
	list, err := client.FromEnvironment().Undelivered(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if len(list.Files) > 0 {
		fmt.Fprintln(table, "NAME\tSTREAM\tBYTES\tEXPIRES\tKEPT AS\tGOING TO")
	}
	for _, file := range list.Files {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s:%s\t%s\n", file.Name, file.Stream, file.Size,
			time.Unix(file.Expires, 0).Format(time.DateOnly), file.Host, printable(file.Path),
			cmp.Or(printable(file.Destination), "-"))
	}
	return errors.Join(table.Flush(), silentHostsError(list))
}

// printable keeps a path to one cell of a table.
func printable(path api.Text) string {
	quoted := strconv.Quote(string(path))
	return quoted[1 : len(quoted)-1]
}

func silentHostsError(list *api.UndeliveredList) error {
	if len(list.SilentHosts) == 0 {
		return nil
	}
	return fmt.Errorf("more of your output is kept on nodes that do not answer: %s", strings.Join(list.SilentHosts, ", "))
}

// chooseUndelivered returns the files that a word stands for: a name from the list, a job's id, or that of an array.
func chooseUndelivered(list *api.UndeliveredList, word string) ([]api.Undelivered, error) {
	arrayPrefix, _, isArray := strings.Cut(word, "[]")
	chosen := slices.DeleteFunc(slices.Clone(list.Files), func(file api.Undelivered) bool {
		named := file.Name == word || strings.HasPrefix(file.Job+".", word+".")
		return !named && (!isArray || !strings.HasPrefix(file.Job, arrayPrefix+"["))
	})
	if len(chosen) == 0 {
		return nil, errors.Join(fmt.Errorf("you have no undelivered output of %s; see pbsgate output list", word),
			silentHostsError(list))
	}
	return chosen, nil
}

type outputFetchCommand struct {
	Job    string `arg:""`
	Stderr bool   `short:"e"`
}

// Run prints the output of a job that ran several times in the order of its runs.
func (c *outputFetchCommand) Run(ctx context.Context) error {
	server := client.FromEnvironment()
	list, err := server.Undelivered(ctx)
	if err != nil {
		return err
	}
	files, err := chooseUndelivered(list, c.Job)
	if err != nil {
		return err
	}
	stream := "stdout"
	if c.Stderr || !slices.ContainsFunc(files, func(file api.Undelivered) bool { return file.Stream == stream }) {
		stream = "stderr"
	}
	files = slices.DeleteFunc(files, func(file api.Undelivered) bool { return file.Stream != stream })
	if len(files) == 0 {
		return fmt.Errorf("only the standard output of %s is kept", c.Job)
	}
	for _, file := range files {
		if err := server.FetchUndelivered(ctx, file.Name, os.Stdout); err != nil {
			return err
		}
	}
	return nil
}

type outputRemoveCommand struct {
	Jobs []string `arg:""`
}

func (c *outputRemoveCommand) Run(ctx context.Context) error {
	server := client.FromEnvironment()
	list, err := server.Undelivered(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, word := range c.Jobs {
		files, err := chooseUndelivered(list, word)
		failures = append(failures, err)
		for _, file := range files {
			failures = append(failures, server.RemoveUndelivered(ctx, file.Name))
		}
	}
	return errors.Join(failures...)
}
