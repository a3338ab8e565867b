package slurm

// Slurm knows nothing of terms. So the lead is confirmed for each request that changes something, once its connection
// is open. A server that is frozen in the instant after that still sends the request when it wakes, and none does harm:
//
//   - A submission is held, and its id can no longer be stored, so it is never released. A sweep cancels it.
//   - A cancellation carries out what is stored already, or is of a stray that no later leader can have submitted: the
//     job was read before the lead was confirmed.
//   - An amendment is of a job that the next leader takes back, as its revision is in doubt.
//   - A release could lift a hold that the next leader has put on. That one therefore cancels a job whose release may
//     be on its way, where it would otherwise hold it.

// mayBeReleasedLate reports whether an earlier leader may have been about to release an attempt that is taken up.
func (b *Backend) mayBeReleasedLate(a *attempt) bool {
	return b.opts.Lead.Term() != 0 && !a.Inherited && !a.remote.Released && !a.remote.Parked
}

// announceRelease has a parked job stored as one that is about to be released, so that the next leader can trust the
// hold on any other. It needs the lock.
func (b *Backend) announceRelease(a *attempt) {
	if b.opts.Lead.Term() != 0 && !a.Inherited && a.remote.Parked {
		a.remote.Released, a.remote.Parked = false, false
		b.note(a)
	}
}
