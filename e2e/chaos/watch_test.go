package chaos

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// slowAnswer is how long a change of leader may take.
const slowAnswer = 10 * time.Second

// watch asks for the newest acknowledged job while the faults strike.
type watch struct {
	mu     sync.Mutex
	newest string
	// denials are the answers that said something other than that job's state, or that no server answers.
	denials []string
	answers int
	// unanswered is when the first question was put since the last answer. It is zero if none has been.
	unanswered time.Time
	longest    time.Duration
	// slow names the last blow before each wait that was too long.
	slow     []string
	lastBlow string
}

func (w *watch) acknowledge(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newest = id
}

func (w *watch) noteBlow(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastBlow = "(after " + name + ")"
}

func (w *watch) latest() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.newest
}

// ask goes through the socket in a folder. Only the cluster's own, which users have, must answer soon.
func (w *watch) ask(s *site, through home.Dir) {
	id, began := w.latest(), time.Now()
	if id == "" {
		return
	}
	r := s.Run(fmt.Sprintf("%s=%s qstat %s", home.Variable, shellword.Join(string(through)), shellword.Join(id)))
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Status != 0 && !noServer.MatchString(r.Stderr) {
		w.denials = append(w.denials, fmt.Sprintf("%s, by %s: %s", id, through, strings.TrimSpace(r.Stderr)))
	}
	if through != s.State {
		return
	}
	if w.unanswered.IsZero() {
		w.unanswered = began
	}
	if r.Status == 0 {
		w.answered()
	}
}

func (w *watch) answered() {
	waited := time.Since(w.unanswered)
	w.answers++
	w.longest, w.unanswered = max(w.longest, waited), time.Time{}
	if waited > slowAnswer {
		w.slow = append(w.slow, w.lastBlow)
	}
}

func (w *watch) String() string {
	return fmt.Sprintf("qstat: %d answers, %d denials; longest time without an answer %v, %d times over %v %s",
		w.answers, len(w.denials), w.longest.Round(10*time.Millisecond), len(w.slow), slowAnswer,
		strings.Join(w.slow, ""))
}
