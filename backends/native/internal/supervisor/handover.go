package supervisor

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/output"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

const (
	// releaseDelay spares the server a report for the many jobs whose files are delivered at once.
	releaseDelay = 200 * time.Millisecond
	// writePatience is how long a stream's last bytes may take to reach their file.
	writePatience = 20 * time.Second
	// hurriedPatience is what each step gets once the job has been deleted.
	hurriedPatience = 2 * time.Second
	// shutdownPatience keeps a node that shuts down from waiting for a server that has gone first. The output is kept.
	shutdownPatience = 30 * time.Second
)

// deliveryVariables are those of the job's that a delivery needs. The others may be too large to start a program with.
var deliveryVariables = []string{"PBS_JOBID", home.Variable, api.JobAccessVariable, "SSH_AUTH_SOCK", "KRB5CCNAME"}

// handover passes on a job's files once its processes have gone. If that takes long, it gives up the job's cores.
type handover struct {
	*supervisor
	// hurry ends when the job is deleted meanwhile.
	hurry context.Context
}

// handedOver is what became of a job's files.
type handedOver struct {
	notes, cut string
	kept       []undelivered.Item
	// hung is set if a write has yet to return, and keepsTmpDir if a file in $TMPDIR was not staged out.
	hung, keepsTmpDir bool
}

func (h *handedOver) add(other handedOver) {
	h.notes += other.notes
	h.cut += other.cut
	h.kept = append(h.kept, other.kept...)
	h.hung = h.hung || other.hung
}

func (s *supervisor) handOver(status int, ended time.Time) handedOver {
	hurry, cancel := context.WithCancel(context.Background())
	finished := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { s.watchHandover(finished, cancel, status, ended) })
	defer watching.Wait()
	defer close(finished)

	h := handover{s, hurry}
	written := make([]output.Result, len(s.pumps))
	h.forEachPump(func(i int, pump *output.Pump) {
		ctx, done := h.step(writePatience)
		defer done()
		written[i] = pump.Finish(ctx)
	})
	all := h.stageOut()
	streams := make([]handedOver, len(s.pumps))
	h.forEachPump(func(i int, pump *output.Pump) { streams[i] = h.settle(pump, written[i], status) })
	for _, stream := range streams {
		all.add(stream)
	}
	s.children.sweep()
	if s.abandoned.Load() {
		s.warning().Str("output", all.notes).
			Msg("A job that the server has given up was killed, and its output not delivered.")
	}
	return all
}

func (s *supervisor) watchHandover(finished <-chan struct{}, hurry func(), status int, ended time.Time) {
	defer hurry()
	for release := time.After(releaseDelay); ; {
		select {
		case <-finished:
			return
		case <-release:
			s.publish(func(r *link.Report) { r.Phase, r.ExitStatus, r.Ended = backends.Running, status, ended })
		case order := <-s.orders:
			if order.Kill {
				hurry()
			}
		}
	}
}

// forEachPump works on the streams side by side, so that one which hangs does not delay the other.
func (h handover) forEachPump(work func(int, *output.Pump)) {
	var working sync.WaitGroup
	for i, pump := range h.pumps {
		working.Go(func() { work(i, pump) })
	}
	working.Wait()
}

// step returns the context for one piece of work.
func (h handover) step(patience time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	stop := context.AfterFunc(h.hurry, func() { time.AfterFunc(hurriedPatience, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

func (h handover) stageOut() handedOver {
	if h.plan.StageOut == "" || h.abandoned.Load() {
		return handedOver{notes: h.notes()}
	}
	ctx, done := h.step(aroundLimit)
	defer done()
	status, _ := h.runUntil(ctx, []string{"/bin/sh", "-c", jobenv.Preamble + h.plan.StageOut, "pbsgate"}, h.null)
	staged := handedOver{notes: h.notes(), keepsTmpDir: status != 0 && h.plan.StagesFromTmpDir}
	if ctx.Err() != nil {
		staged.notes += "the stageout was cut short, and what it had not copied was left in place\n"
	}
	return staged
}

// settle delivers a stream, or keeps it.
func (h handover) settle(pump *output.Pump, written output.Result, status int) handedOver {
	stream := pump.Stream
	// The daemon has no use for it once the stream is settled, and what stays goes with the run folder.
	defer os.Remove(h.RunDir.Draft(stream.Label)) //nolint:errcheck // As above.
	if stream.RemoveOnSuccess && status == 0 {
		written.Discard(h.User)
		return handedOver{hung: written.Hung}
	}
	settled := handedOver{hung: written.Hung}
	if written.Lost > 0 {
		settled.cut = jobenv.CutNote(stream.Label, written.Lost, written.Why)
	}
	switch {
	case stream.InPlace:
		// The sink has seen any error that closing can give, and a file that hangs would hang this too.
		go written.Close() //nolint:errcheck // As above.
	case written.Handle == nil:
		settled.notes = "no file could be made for the " + stream.Label + " (" + written.Why + ")\n"
	case h.abandoned.Load() || !pump.Rename(written.File):
		settled.add(h.deliver(pump, written.File))
	}
	return settled
}

func (h handover) deliver(pump *output.Pump, file output.File) handedOver {
	delivery, err := pump.Delivery(file)
	if err != nil {
		delivery.File = file.Path
		return h.keep(pump, file, delivery, "its folder does not answer")
	}
	if h.abandoned.Load() {
		return h.keep(pump, file, delivery, "the server has given the job up")
	}
	// The command gives up by itself. This is for one that is stuck in the kernel.
	patience := delivery.Patience() + hurriedPatience
	if delivery.Relayed && h.watchdog.evicted {
		patience = shutdownPatience
	} else if delivery.Relayed {
		patience += filecopy.Patience
	}
	ctx, done := h.step(patience)
	defer done()
	status, complaint := h.runUntil(ctx, delivery.Command(h.Program), file.Handle)
	if status != 0 {
		return h.keep(pump, file, delivery, jobenv.WhyUndelivered(status, complaint))
	}
	pump.Tidy(file, delivery)
	return handedOver{}
}

func (h handover) keep(pump *output.Pump, file output.File, delivery jobenv.Delivery, why string) (kept handedOver) {
	stream := pump.Stream
	// A file that hangs would hang this too.
	defer func(file output.File) { go file.Close() }(file)
	var lost int64
	file.Path = delivery.File
	if file.Path == "" {
		file, lost = pump.Spool(file, delivery.Size)
		defer file.Close()
	}
	item := h.describe(stream, file)
	item.Size, item.Shelved = delivery.Size-lost, h.abandoned.Load()
	item, err := h.Spool.Undelivered().Put(item)
	if item.File == "" {
		return handedOver{cut: jobenv.CutNote(stream.Label, delivery.Size, why+", and it could not be kept")}
	}
	if err != nil {
		h.warning().Err(err).Msg("Undelivered output has no record yet. Free some space in the spool.")
	}
	if lost > 0 {
		kept.cut = jobenv.CutNote(stream.Label, lost, why+", and the spool has no room for it")
	}
	kept.notes = jobenv.UndeliveredNote(stream.Label, stream.To, why, h.Host, item.File)
	kept.kept = []undelivered.Item{item}
	return kept
}

// runUntil runs a program as the owner, and returns its exit status and the start of its standard error.
func (h handover) runUntil(ctx context.Context, argv []string, stdin *os.File) (status int, complaint string) {
	complaints, stderr, err := os.Pipe()
	if err != nil {
		return -1, err.Error()
	}
	defer complaints.Close()
	program, err := h.children.start(
		command{argv: argv, dir: "/", environment: h.deliveryEnvironment(), stdio: [3]*os.File{stdin, h.null, stderr}})
	if err := errors.Join(err, stderr.Close()); err != nil {
		return -1, err.Error()
	}
	select {
	case ended := <-program.ended:
		// Something that it has started may still hold the pipe.
		_ = complaints.SetReadDeadline(time.Now().Add(releaseDelay))
		text, _ := io.ReadAll(io.LimitReader(complaints, maxNotesBytes))
		return task.ShellStatus(ended), string(text)
	case <-ctx.Done():
	}
	// SIGTERM lets it undo a part of a copy. The last sweep kills what stays.
	_ = syscall.Kill(-program.pid, syscall.SIGTERM)
	select {
	case ended := <-program.ended:
		return task.ShellStatus(ended), ""
	case <-time.After(hurriedPatience):
		return jobenv.ExitTimedOut, ""
	}
}

func (h handover) deliveryEnvironment() []string {
	environment := []string{"HOME=" + h.User.Home, "PATH=" + home.DefaultPath}
	for _, entry := range h.environment {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" {
			environment[1] += ":" + value
		} else if slices.Contains(deliveryVariables, name) {
			environment = append(environment, entry)
		}
	}
	return environment
}

// discardStreams drops what a prologue wrote for a job that did not start.
func (s *supervisor) discardStreams() (dropped handedOver) {
	ctx, cancel := context.WithTimeout(context.Background(), hurriedPatience)
	defer cancel()
	for _, pump := range s.pumps {
		if pump.Drop(ctx) {
			dropped.hung = true
		}
	}
	return dropped
}
