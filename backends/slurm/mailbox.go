package slurm

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/base/signals"
)

// Orders reach the wrapper as numbered letters: in a file in the job's folder if this host shares that, and else in
// the job's comment in Slurm, the one other thing that both can write with nothing installed on the nodes.
const (
	// doorbell makes the wrapper read its letters. Programs ignore it by default.
	doorbell        = syscall.SIGURG
	maxCommentBytes = 1000
	maxMessageBytes = 500
)

var errUnreachable = errors.New("the job can be reached neither through its folder nor through its comment in Slurm")

// mailbox is the letters in the comment that the wrapper may not have read yet.
type mailbox struct {
	letters []letter
	last    int64
	rung    time.Time
}

type letter struct {
	number int64
	order  string
}

func (l letter) String() string { return fmt.Sprintf("%d:%s", l.number, l.order) }

func (b *Backend) lettersFor(a *attempt, order backends.Order) []string {
	var letters []string
	if number, known := signals.Parse(order.Signal); known {
		letters = append(letters, fmt.Sprintf("signal:%d", number))
	}
	if order.Walltime != 0 {
		letters = append(letters, fmt.Sprintf("walltime:%d", int(max(order.Walltime, 0).Seconds())))
	}
	var wrapper int
	b.locked(func() { wrapper = a.remote.Wrapper })
	message := encrypt(order.Message+"\n", a.Spec)
	if wrapper < wrapperDecrypts {
		message = base64.StdEncoding.EncodeToString([]byte(order.Message + "\n"))
	}
	switch {
	case order.ToStdout && order.ToStderr:
		letters = append(letters, "both:"+message)
	case order.ToStdout:
		letters = append(letters, "stdout:"+message)
	case order.ToStderr:
		letters = append(letters, "stderr:"+message)
	}
	return letters
}

// encrypt returns NONCE.BASE64 for the wrapper's decrypt, since other users can read the comment. The text is XORed
// with SHA-256 digests of the nonce, a counter and the job's secret, because the nodes need have no cipher.
func encrypt(text string, spec *backends.Spec) string {
	nonce := rand.Text()[:12]
	var pad []byte
	for block := 0; len(pad) < len(text); block++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", nonce, block, secretOf(spec)))
		pad = append(pad, sum[:]...)
	}
	length := subtle.XORBytes(pad, pad, []byte(text))
	return nonce + "." + base64.StdEncoding.EncodeToString(pad[:length])
}

// post sends letters and rings. They are numbered by the clock, so that they keep rising after a restart of the server.
func (s *session) post(ctx context.Context, a *attempt, job rest.Job, orders ...string) error {
	if err := s.client.Confirm(ctx); err != nil {
		return err
	}
	box := &a.mailbox
	var letters []letter
	for _, order := range orders {
		box.last = max(box.last+1, time.Now().UnixMilli())
		letters = append(letters, letter{box.last, order})
	}
	if s.fileLetters(ctx, a, letters...) != nil {
		if err := s.writeComment(ctx, a, job, slices.Concat(box.letters, letters)); err != nil {
			return err
		}
	}
	return s.ring(ctx, a, job)
}

func (s *session) ring(ctx context.Context, a *attempt, job rest.Job) error {
	a.mailbox.rung = time.Now()
	return s.client.Signal(ctx, s.stopperOf(a), job, doorbell)
}

// writeComment drops the oldest letters that do not fit. Amendments stay if they can, for a wrapper that is only
// starting.
func (s *session) writeComment(ctx context.Context, a *attempt, job rest.Job, letters []letter) error {
	label, _, labelled := a.cutLabel(job.Comment)
	if !labelled {
		label = s.label(&a.Attempt)
	}
	words := []string{label}
	if amendments := amendmentsIn(job.Comment); amendments != "" {
		words = append(words, amendments)
	}
	for _, l := range letters {
		words = append(words, l.String())
	}
	for len(strings.Join(words, " ")) > maxCommentBytes {
		words = slices.Delete(words, 1, 2)
	}
	comment := strings.Join(words, " ")
	err := s.client.SetComment(ctx, s.stopperOf(a), a.id, comment)
	if errors.Is(err, rest.ErrRejected) || errors.Is(err, rest.ErrUnexplained) {
		return fmt.Errorf("%w: %s", errUnreachable, rest.Words(err))
	}
	if err == nil {
		job, _, err = s.read(ctx, a)
	}
	_, reading, _ := a.cutLabel(job.Comment)
	if err == nil && !strings.Contains(job.Comment, comment) && parseUsage(reading) == nil && parseResult(reading) == nil {
		return fmt.Errorf("%w, which a plugin replaces", errUnreachable)
	}
	if err == nil {
		a.mailbox.letters = letters[max(len(letters)-len(words)+1, 0):]
	}
	return err
}

// repost sends again the letters that the wrapper has written over without reading them.
func (s *session) repost(ctx context.Context, a *attempt, job rest.Job, lastRead int64) error {
	box := &a.mailbox
	box.letters = slices.DeleteFunc(box.letters, func(l letter) bool { return l.number <= lastRead })
	if len(box.letters) == 0 || job.State != rest.Running {
		return nil
	}
	if err := s.writeComment(ctx, a, job, box.letters); err != nil {
		return err
	}
	return s.ring(ctx, a, job)
}

// ringAgain is for a kill. It puts that back if the script has replaced the comment.
func (s *session) ringAgain(ctx context.Context, a *attempt, job rest.Job) error {
	if time.Since(a.mailbox.rung) < calmLook {
		return nil
	}
	if _, _, labelled := a.cutLabel(job.Comment); !labelled && len(a.mailbox.letters) > 0 {
		return s.repost(ctx, a, job, 0)
	}
	return s.ring(ctx, a, job)
}
