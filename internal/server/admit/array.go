package admit

import (
	"cmp"
	"fmt"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// makeArray turns the job into an array's record, if it asks for that.
func (r *Request) makeArray(job *pbs.Job, server *config.Server) error {
	name := pbs.AttrArrayRequest
	if job.ProIndexes != "" {
		name = pbs.AttrProIndexes
	}
	refuse := func(reason string) error { return r.Settings.Refuse(pbs.BadArray, name, "%s", reason) }
	switch {
	case !r.Settings.Has(name) && job.SlotLimit != 0:
		return r.refuseLimit(pbs.AttrSlotLimit)
	case !r.Settings.Has(name) && job.IdleSlotLimit != 0:
		return r.refuseLimit(pbs.AttrIdleSlotLimit)
	case !r.Settings.Has(name):
		return nil
	case job.Interactive:
		return refuse("an array cannot be interactive")
	case job.ProIndexes != "" && job.ArrayRequest != "":
		return refuse("give -t or -J, not both")
	case r.indexesErr != nil:
		return refuse(r.indexesErr.Error())
	case len(r.Indexes) > MaxSpans:
		return TooScattered()
	case server.MaxArraySize.IsSet && r.Indexes.Len() > server.MaxArraySize.Value:
		return tooLarge(name, "Requested array size too large, limit is %d", server.MaxArraySize.Value)
	}
	job.SlotLimit = cmp.Or(int64(r.slotLimit), job.SlotLimit, int64(server.MaxSlotLimit.Value))
	job.ID.Index, job.Array = pbs.WholeArray, &pbs.Array{Pending: r.Indexes, Tally: pbs.Tally{Total: r.Indexes.Len()}}
	return checkSlotLimit(job, server)
}

// refuseLimit refuses a limit on a job that is no array. Only the finding has the place.
func (r *Request) refuseLimit(name string) error {
	refusal := r.Settings.Refuse(pbs.BadArray, name, "only an array can have a slot limit")
	refusal.Detail = refusal.Finding.Reason
	return refusal
}

// checkSlotLimit refuses a slot limit above the server's.
func checkSlotLimit(job *pbs.Job, server *config.Server) error {
	if most := server.MaxSlotLimit; most.IsSet && job.SlotLimit > int64(most.Value) {
		return tooLarge(pbs.AttrSlotLimit, "Requested slot limit invalid, limit is %d", most.Value)
	}
	return nil
}

func tooLarge(name, format string, limit int) error {
	why := translate.Finding{Cause: translate.ArrayTooLarge, Attribute: name, Reason: fmt.Sprintf(format, limit)}
	return pbs.Refusef(pbs.BadArray, "%s", why.Reason).Because(why)
}

// TooScattered returns the refusal of an array with more than [MaxSpans] ranges.
func TooScattered() error {
	return pbs.Refusef(pbs.BadArray, "an array's indexes may make at most %d separate ranges", MaxSpans)
}
