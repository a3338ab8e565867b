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
	"strings"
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

// Run returns the exit status of a script's first job that fails, as a shell would give it. If ctx ends first, the
// jobs are deleted.
func Run(ctx context.Context, jobs []*submit.Job, commands []string, stdout, stderr io.Writer) (status int, err error) {
	if jobs[0].Interactive {
		return 0, errors.New("an interactive job needs a cluster that stays: run 'pbsgate up', then 'qsub -I'")
	}
	layout, err := fit(jobs)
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
	var said []string
	note := func(text any) {
		if line := fmt.Sprintln("pbsgate:", text); !slices.Contains(said, line) {
			said = append(said, line)
			fmt.Fprint(stderr, line)
		}
	}
	for _, job := range jobs {
		redirect(job, output.dir, note)
	}
	server := client.New(dir)
	defer server.Close()
	all, err := submit.Send(steady, server, jobs)
	if err != nil {
		return 0, err
	}
	for _, finding := range submit.FindingsOf(all) {
		note(finding)
	}
	defer context.AfterFunc(ctx, func() {
		_, _ = client.New(dir).Act(steady, api.Delete, &api.Action{Jobs: []string{api.AllJobs}})
	})()
	stopFollowing := output.start()
	outcomes := make([]*api.Outcome, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		outcomes[i], err = await(steady, server, all[i].ID)
	}
	stopFollowing()
	switch {
	case ctx.Err() != nil:
		return exitInterrupted, nil
	case err != nil:
		return 0, err
	}
	for i, outcome := range outcomes {
		if outcome.Comment != "" {
			note(outcome.Comment)
		}
		// A step may be meant to run only if another fails.
		if outcome.ExitStatus != nil || jobs[i].After == nil {
			status = cmp.Or(status, shellStatus(*cmp.Or(outcome.ExitStatus, new(1))))
		}
	}
	return status, nil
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
func redirect(job *submit.Job, dir string, note func(any)) {
	s := &job.Submission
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
		if words := job.WordsAt(setting.Position); drops && words != "" && job.Dialect != "" {
			_, why, _ := strings.Cut(reason, ":")
			note(words + ":" + why)
		} else if drops && job.Dialect == "" {
			note(reason)
		}
		// Nobody is there to release a job from an error hold.
		return drops || setting.Name == pbs.AttrHoldOnExit
	})
	if job.Dialect != "" {
		// All jobs and elements add to the same two files.
		s.Settings = append(s.Settings,
			api.Setting{Name: pbs.AttrReplaceFiles},
			api.Setting{Name: pbs.AttrOutputPath, Value: api.Text(pbs.Literal(filepath.Join(dir, stdoutName)))},
			api.Setting{Name: pbs.AttrErrorPath, Value: api.Text(pbs.Literal(filepath.Join(dir, stderrName)))})
		return
	}
	// A PBS Pro array's elements share a file, which each would empty, unless its name has their index.
	each := ""
	if slices.ContainsFunc(s.Settings, func(setting api.Setting) bool { return setting.Name == pbs.AttrProIndexes }) {
		each = "." + pbs.ProIndexMark
	}
	s.Settings = append(s.Settings, api.Setting{Name: pbs.AttrKeepFiles, Value: "oed"},
		api.Setting{Name: pbs.AttrOutputPath, Value: api.Text(filepath.Join(dir, stdoutName+each))},
		api.Setting{Name: pbs.AttrErrorPath, Value: api.Text(filepath.Join(dir, stderrName+each))})
}
