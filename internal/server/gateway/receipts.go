package gateway

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

// A client whose reply is lost sends its request again with the same key, perhaps to another server. Each part of it
// that was carried out has left a receipt, and is then not done twice. A submission needs one only if its job leaves
// qstat soon after it came, as with keep_completed = 0: until then the job itself has the key.

// noReceipt stands for a request without a key.
var noReceipt store.ReceiptKey

// receiptKey names one part of a user's request.
func receiptKey(user, key string, index int, subject string) store.ReceiptKey {
	if key == "" {
		return noReceipt
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q", user, key, index, subject))
	return store.ReceiptKey(sum[:len(noReceipt)])
}

func submissionKey(owner, key string) store.ReceiptKey { return receiptKey(owner, key, -1, "") }

// receiptFor names the action's part for one of its jobs. To delete all jobs twice does no harm.
func (a *action) receiptFor(index int, text string) store.ReceiptKey {
	if a.all {
		return noReceipt
	}
	return receiptKey(a.caller.User.Name, a.Key, index, text)
}

// receiptBook holds the receipts that are on disk. It is safe for concurrent use.
type receiptBook struct {
	mu          sync.Mutex
	byKey       map[store.ReceiptKey]store.Receipt
	oldestFirst []store.ReceiptKey
}

func (b *receiptBook) add(key store.ReceiptKey, receipt store.Receipt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.oldestFirst) > 0 && b.byKey[b.oldestFirst[0]].At+store.ReceiptLifetime <= receipt.At {
		delete(b.byKey, b.oldestFirst[0])
		b.oldestFirst = b.oldestFirst[1:]
	}
	if len(b.oldestFirst) == 0 {
		b.byKey = map[store.ReceiptKey]store.Receipt{}
	}
	b.byKey[key], b.oldestFirst = receipt, append(b.oldestFirst, key)
}

func (b *receiptBook) find(key store.ReceiptKey, now int64) (store.Receipt, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	receipt, found := b.byKey[key]
	return receipt, found && receipt.At+store.ReceiptLifetime > now
}

func (g *Gateway) receipt(key store.ReceiptKey) (store.Receipt, bool) {
	return g.receipts.find(key, g.opts.Now().Unix())
}

// receipt also finds those of this step.
func (t *tx) receipt(key store.ReceiptKey) (store.Receipt, bool) {
	if receipt, found := t.change.Receipts[key]; found {
		return receipt, true
	}
	return t.g.receipts.find(key, t.now)
}

func (t *tx) giveReceipt(key store.ReceiptKey, receipt store.Receipt) {
	if key == noReceipt {
		return
	}
	if t.change.Receipts == nil {
		t.change.Receipts = map[store.ReceiptKey]store.Receipt{}
	}
	receipt.At = t.now
	t.change.Receipts[key] = receipt
	t.effects = append(t.effects, func() { t.g.receipts.add(key, receipt) })
}

// settledBy reports whether a receipt keeps the action's part from being done, and with what outcome. One that was cut
// short is done again, unless that could undo or double it.
func (a *action) settledBy(receipt store.Receipt, found bool) (bool, error) {
	if found && receipt.Partial && a.onlyOnce {
		return true, pbs.Refusef(pbs.Unavailable, "the request was cut short, and has changed only some of the elements")
	}
	return found && !receipt.Partial, nil
}

// withReceipts makes a plan for the action's present job give receipts, and heed those of a request beside it.
func (a *action) withReceipts(p plan) plan {
	key, begun := a.receipt, false
	return func(t *tx) (func() bool, error) {
		if settled, err := a.settledBy(t.receipt(key)); settled && !begun {
			return func() bool { return false }, err
		}
		commit, err := p(t)
		return func() bool {
			begun = true
			more := commit()
			t.giveReceipt(key, store.Receipt{Partial: more})
			return more
		}, err
	}
}

// passOver closes an entry that an earlier request has dealt with, and reports whether it did.
func (b *bulk) passOver(t *tx, e *entry) bool {
	receipt, found := t.receipt(e.receipt)
	settled, err := b.settledBy(receipt, found)
	if !settled || e.begun {
		return false
	}
	e.id, _, _ = pbs.ParseID(receipt.Job)
	e.full, e.begun, e.done, e.err = receipt.Job, true, true, err
	return true
}

// excuse takes back the refusal for a job that has left since an earlier request changed it.
func (g *Gateway) excuse(a *action, result api.Result) api.Result {
	receipt, found := g.receipt(a.receipt)
	if found && !receipt.Partial && result.Error != nil && result.Error.Code == pbs.UnknownJob {
		result.Error = nil
	}
	return result
}

// configureOnce applies a directive, unless the receipt says that it has been.
func (t *tx) configureOnce(
	key store.ReceiptKey, c access.Caller, d *api.Directive, jobsByNode func() map[string]*pbs.Job,
) ([]translate.Finding, error) {
	if receipt, found := t.receipt(key); found {
		return receipt.Findings, nil
	}
	findings, err := t.configure(c, d, jobsByNode)
	if err == nil {
		t.giveReceipt(key, store.Receipt{Findings: findings})
	}
	return findings, err
}

// keepSubmissionKey is for a job that leaves qstat.
func (t *tx) keepSubmissionKey(job *pbs.Job) {
	if job.Created+store.ReceiptLifetime > t.now {
		receipt := store.Receipt{Job: job.FullID(), Findings: job.Findings}
		t.giveReceipt(submissionKey(job.Owner, job.SubmitKey), receipt)
	}
}
