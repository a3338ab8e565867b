package rest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// firstFederatedID is where the ids of a cluster in a federation start.
	firstFederatedID = 1 << 26
	// detourTime is for how long single jobs are read from the list, once their own path has failed.
	detourTime = 10 * time.Minute
	// detourDuty keeps those lists from taking more than this part of slurmrestd's time.
	detourDuty = 5
)

// detour reads single jobs from the list of all. In a federation, slurmrestd 22.05 loses the token on its way to one
// job.
type detour struct {
	// until is in seconds since the epoch.
	until atomic.Int64
	// gate guards the last list, which serves all who were waiting when it began.
	gate         gate
	user         string
	began, ended time.Time
	jobs         []Job
}

func (d *detour) isTaken() bool { return time.Now().Unix() < d.until.Load() }

func (c *Client) recordsByDetour(ctx context.Context, user string, id int64) ([]Job, error) {
	d, asked := &c.detour, time.Now()
	if err := d.gate.enter(ctx); err != nil {
		return nil, err
	}
	defer d.gate.leave()
	if d.user != user || d.began.Before(asked) {
		select {
		case <-time.After(time.Until(d.ended.Add((detourDuty - 1) * d.ended.Sub(d.began)))):
		case <-ctx.Done():
		}
		began := time.Now()
		jobs, err := c.Jobs(ctx, user)
		if err != nil {
			return nil, err
		}
		d.user, d.began, d.ended, d.jobs = user, began, time.Now(), jobs
	}
	if !d.isTaken() {
		d.until.Store(time.Now().Add(detourTime).Unix())
	}
	var records []Job
	for _, job := range d.jobs {
		if job.ID == id || job.Array.ID == id {
			records = append(records, job)
		}
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("%w: job %d is not listed", ErrUnknownJob, id)
	}
	return records, nil
}
