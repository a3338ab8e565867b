// Package tryout runs one job on a throwaway cluster that is shaped to fit it, and shows its output as it comes.
package tryout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
)

// exitInterrupted is a shell's status for a command that Ctrl-C ended.
const exitInterrupted = 130

// heldPoll is how often to look whether the job has been held.
const heldPoll = time.Second

// Run returns the job's exit status as a shell would give it. If ctx ends first, the job is deleted.
func Run(ctx context.Context, job *submit.Job, commands []string, stdout, stderr io.Writer) (status int, err error) {
	if job.Interactive {
		return 0, errors.New("an interactive job needs a cluster that stays: run 'pbsgate up', then 'qsub -I'")
	}
	layout, err := fit(job)
	if err != nil {
		return 0, err
	}
	temporary, err := os.MkdirTemp("", "pbsgate-run-")
	if err != nil {
		return 0, err
	}
	dir := home.Dir(temporary)
	defer func() {
		_, downErr := cluster.Down(dir, false)
		err = errors.Join(err, downErr, os.RemoveAll(temporary))
	}()
	output := &follower{dir: filepath.Join(temporary, "output"), stdout: stdout, stderr: stderr}
	if err := errors.Join(os.Mkdir(output.dir, 0o700), os.Chmod(output.dir, 0o777|os.ModeSticky)); err != nil {
		return 0, err
	}
	// Only the job is stopped by Ctrl-C. The cluster is needed until it has.
	steady := context.WithoutCancel(ctx)
	if err := cluster.Up(steady,
		cluster.Options{Home: dir, Layout: *layout, Commands: commands, Tethered: true}); err != nil {
		return 0, err
	}
	note := func(text any) { fmt.Fprintln(stderr, "pbsgate:", text) }
	redirect(&job.Submission, output.dir, note)
	server := client.New(dir)
	defer server.Close()
	submitted, err := server.Submit(steady, &job.Submission)
	if err != nil {
		return 0, err
	}
	for _, finding := range submitted.Findings {
		note(finding)
	}
	defer context.AfterFunc(ctx, func() {
		_, _ = client.New(dir).Act(steady, api.Delete, &api.Action{Jobs: []string{submitted.ID}})
	})()
	stopFollowing := output.start()
	outcome, err := await(steady, server, submitted.ID)
	stopFollowing()
	switch {
	case ctx.Err() != nil:
		return exitInterrupted, nil
	case err != nil:
		return 0, err
	case outcome.Comment != "":
		note(outcome.Comment)
	}
	return shellStatus(*cmp.Or(outcome.ExitStatus, new(1))), nil
}

func shellStatus(exitStatus int) int {
	if exitStatus > backends.ExitSignalled {
		return exitStatus - backends.ExitSignalled + 128
	}
	return int(uint8(exitStatus))
}

// await waits for the job's end. A job that is held after failed starts would never end, so that is an error.
func await(ctx context.Context, server *client.Client, id string) (*api.Outcome, error) {
	for {
		short, cancel := context.WithTimeout(ctx, heldPoll)
		outcome, err := server.Outcome(short, id)
		timedOut := short.Err() != nil
		cancel()
		if err == nil || !timedOut {
			return outcome, err
		}
		server.Close()
		list, err := server.Jobs(ctx,
			api.JobQuery{ID: id, Elements: true, Attributes: []string{pbs.AttrHoldTypes, pbs.AttrComment}})
		if err != nil {
			return nil, err
		}
		for _, job := range list.Jobs {
			if job.Attributes.Get(pbs.AttrHoldTypes) == "u" {
				return nil, errors.New(job.Attributes.Get(pbs.AttrComment))
			}
		}
	}
}

// redirect sends the job's output to dir as it is written, and takes out what only makes sense on a lasting cluster.
func redirect(s *api.Submission, dir string, note func(any)) {
	dropped := map[string]string{
		pbs.AttrOutputPath:    "-o: the output is shown here instead",
		pbs.AttrErrorPath:     "-e: the errors are shown here instead",
		pbs.AttrKeepFiles:     "-k: the output is shown here instead",
		pbs.AttrHoldTypes:     "-h: the job runs at once",
		pbs.AttrExecutionTime: "-a: the job runs at once",
		pbs.AttrDepend:        "-W depend: there are no other jobs, so this one runs at once",
		pbs.AttrMailPoints:    "-m: no mail is sent",
	}
	s.Settings = slices.DeleteFunc(s.Settings, func(setting api.Setting) bool {
		reason, drops := dropped[setting.Name]
		if drops {
			note(reason)
		}
		return drops
	})
	// A PBS Pro array's elements share a file, which each would empty, unless its name has their index.
	each := ""
	if slices.ContainsFunc(s.Settings, func(setting api.Setting) bool { return setting.Name == pbs.AttrProIndexes }) {
		each = "." + pbs.ProIndexMark
	}
	s.Settings = append(s.Settings, api.Setting{Name: pbs.AttrKeepFiles, Value: "oed"},
		api.Setting{Name: pbs.AttrOutputPath, Value: api.Text(filepath.Join(dir, stdoutName+each))},
		api.Setting{Name: pbs.AttrErrorPath, Value: api.Text(filepath.Join(dir, stderrName+each))})
}
