package slurm

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/signals"
)

// The job's comment in Slurm is the channel between the backend and the wrapper, because it is the one thing that
// both can write with nothing installed on the nodes. It starts with the tag. Orders follow as numbered letters, until
// the wrapper replaces them with its result.
const (
	// doorbell makes the wrapper read its letters. Programs ignore it by default.
	doorbell        = "URG"
	maxCommentBytes = 1000
	maxMessageBytes = 500
)

func (b *Backend) tagPrefix() string { return "pbsgate:" + b.opts.Instance + ":" }

func (b *Backend) tag(a *attempt) string { return b.tagPrefix() + a.name() }

// name tells the attempt from every other, also from one of an earlier job with the same number.
func (a *attempt) name() string {
	return fmt.Sprintf("%d.%d.%d.%.8s", a.Key.Job, a.Key.Index, a.Key.Try, a.Spec.Cookie)
}

// mailbox is the letters that a wrapper may not have read yet.
type mailbox struct {
	// mu is held while the comment is being written.
	mu      sync.Mutex
	letters []string
	last    int64
}

func killLetter(grace time.Duration) string { return fmt.Sprintf("kill:%d", int(grace.Seconds())) }

func lettersFor(order backends.Order) ([]string, error) {
	var letters []string
	if number, known := signals.Parse(order.Signal); known {
		letters = append(letters, fmt.Sprintf("signal:%d", number))
	}
	if order.Walltime != 0 {
		letters = append(letters, fmt.Sprintf("walltime:%d", int(max(order.Walltime, 0).Seconds())))
	}
	if len(order.Message) > maxMessageBytes {
		return nil, fmt.Errorf("on Slurm a message may have at most %d bytes", maxMessageBytes)
	}
	message := base64.StdEncoding.EncodeToString([]byte(order.Message + "\n"))
	switch {
	case order.ToStdout && order.ToStderr:
		letters = append(letters, "both:"+message)
	case order.ToStdout:
		letters = append(letters, "stdout:"+message)
	case order.ToStderr:
		letters = append(letters, "stderr:"+message)
	}
	return letters, nil
}

// post adds letters to the job's comment and rings. They are numbered by the clock, so that they keep rising after
// a restart of the server.
func (b *Backend) post(ctx context.Context, client *rest.Client, a *attempt, letters ...string) error {
	box := &a.mailbox
	box.mu.Lock()
	defer box.mu.Unlock()
	all := box.letters[:len(box.letters):len(box.letters)]
	for _, letter := range letters {
		box.last = max(box.last+1, time.Now().UnixMilli())
		all = append(all, fmt.Sprintf("%d:%s", box.last, letter))
	}
	comment := func() string { return b.tag(a) + " " + strings.Join(all, " ") }
	for len(comment()) > maxCommentBytes {
		all = all[1:]
	}
	if err := client.SetComment(ctx, a.Spec.User, a.id, comment()); err != nil {
		return err
	}
	box.letters = all
	return client.Signal(ctx, a.Spec.User, a.id, doorbell)
}
