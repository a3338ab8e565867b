package supervisor

import (
	"errors"
	"fmt"
	"os"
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
func (s *supervisor) openStreams() (err error) {
	s.opened = time.Now()
	room := s.Spool.Allow(spool.Claim{
		Limit: s.SpoolLimit, Kept: s.KeptBytes, Cores: len(s.Start.Slots.On(s.Host).Cores), NodeCores: s.Start.NodeCores,
	})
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
	}
	s.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return link.NodesFault.For(err)
	}
	s.stdout, s.stderr = s.writerOf(s.plan.Stdout), s.writerOf(s.plan.Stderr)
	return nil
}

// pumpOf returns nil for a stream that is discarded.
func (s *supervisor) pumpOf(stream jobenv.Stream) *output.Pump {
	for _, pump := range s.pumps {
		if pump.Stream == stream {
			return pump
		}
	}
	return nil
}

func (s *supervisor) writerOf(stream jobenv.Stream) *os.File {
	if pump := s.pumpOf(stream); pump != nil {
		return pump.Writer
	}
	return s.null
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
