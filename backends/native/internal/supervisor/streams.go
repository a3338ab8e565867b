package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/output"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

var errCrowded = errors.New(
	"your undelivered output takes all of your room in the node's spool; see pbsgate output list")

// openStreams starts a pump for each stream that leads to a file.
func (s *supervisor) openStreams() error {
	s.opened = time.Now()
	claim := spool.Claim{Limit: s.SpoolLimit, Kept: s.KeptBytes, Cores: len(s.slot().Cores), NodeCores: s.Start.NodeCores}
	room := s.Spool.Allow(claim)
	for _, stream := range s.plan.Streams() {
		if room.Crowded() && !stream.To.IsLocal() {
			return errCrowded
		}
		pump, err := output.Start(output.Options{
			Stream: stream, User: s.User, RunDir: s.RunDir, Room: room, Limit: s.spec.Request.FileSize,
			Opened: func(file output.File) {
				// Without the draft, the output is only harder to find should this process be killed.
				_ = undelivered.WriteDraft(s.RunDir.Draft(stream.Label), s.describe(stream, file))
			},
		})
		if errors.Is(err, output.ErrNoPipe) {
			return link.NodesFault.For(err)
		} else if err != nil {
			return err
		}
		s.pumps = append(s.pumps, pump)
		if stream == s.plan.Stdout {
			s.stdout = pump.Writer
		}
		if stream == s.plan.Stderr {
			s.stderr = pump.Writer
		}
	}
	return nil
}

// say adds a line to the chosen streams, and only once where they are joined.
func (s *supervisor) say(line string, toStdout, toStderr bool) {
	for _, pump := range s.pumps {
		if (toStdout && pump.Stream == s.plan.Stdout) || (toStderr && pump.Stream == s.plan.Stderr) {
			pump.Say(line)
		}
	}
}

// checkFlood ends a job that would otherwise spin until its walltime, as `yes` does when its writes never fail.
func (s *supervisor) checkFlood() {
	for _, pump := range s.pumps {
		if pump.Flooded() {
			s.exceed(jobenv.ExitRunaway, fmt.Sprintf("it kept flooding its %s, which has no room", pump.Stream.Label))
		}
	}
}

// describe returns the record that a file gets if it is not delivered.
func (s *supervisor) describe(stream jobenv.Stream, file output.File) undelivered.Item {
	return undelivered.Item{
		Job: s.spec.ID, Owner: s.User.Name, UID: s.User.UID, Group: s.User.Groups[0].Name,
		Stream: stream.Label, To: stream.To, File: file.Path, Spooled: file.Spooled, Started: s.opened,
	}
}
