package torque

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/translate"
)

// condition is one that a job must meet to be listed.
type condition func(*api.Job) bool

// require adds one of a selection's conditions.
func (l *listing) require(a batch.Attribute) error {
	family, _, _ := strings.Cut(a.Name, ".")
	switch {
	case a.Name == pbs.AttrUserList:
		l.query.Users = strings.Split(a.Value, ",")
	case a.Name == attrDestination:
		l.query.Queue, _, _ = strings.Cut(a.Value, "@")
	case a.Name == pbs.AttrJobState:
		wanted := a.Operator != batch.NotEqual
		// The server then need not go through the waiting elements of arrays, which may be millions.
		l.query.Running = l.query.Running || (wanted && strings.Trim(a.Value, "RES") == "")
		l.conditions = append(l.conditions, func(job *api.Job) bool { return strings.Contains(a.Value, job.State) == wanted })
	case pbs.FindAttribute(family) == nil && pbs.FindAttribute(a.Name) == nil:
		return &pbs.Error{Code: pbs.UnknownAttribute, Subject: a.Name}
	default:
		compare, valid := comparison(a)
		if !valid {
			return &pbs.Error{Code: pbs.BadValue, Subject: a.Name}
		}
		l.query.Attributes = append(l.query.Attributes, a.Name)
		l.conditions = append(l.conditions, func(job *api.Job) bool {
			value := job.Attributes.Get(a.Name)
			if value == "" {
				// What a job lacks is less than any value.
				return satisfies(a.Operator, -1)
			}
			return satisfies(a.Operator, compare(value))
		})
	}
	return nil
}

// satisfies takes the result of [cmp.Compare]. Libraries that mean "equal" do not always say so.
func satisfies(operator batch.Operator, order int) bool {
	switch operator {
	case batch.NotEqual:
		return order != 0
	case batch.AtLeast:
		return order >= 0
	case batch.Greater:
		return order > 0
	case batch.AtMost:
		return order <= 0
	case batch.Less:
		return order < 0
	default:
		return order == 0
	}
}

// comparison returns what compares a job's value with the condition's, by the attribute's type.
func comparison(a batch.Attribute) (compare func(value string) int, valid bool) {
	amountOf := measureOf(a)
	if amountOf == nil {
		return func(value string) int { return cmp.Compare(value, a.Value) }, true
	}
	wanted, valid := amountOf(a.Value)
	return func(value string) int {
		amount, _ := amountOf(value)
		return cmp.Compare(amount, wanted)
	}, valid
}

// measureOf returns nil for an attribute that is compared as text.
func measureOf(a batch.Attribute) func(string) (int64, bool) {
	family, resource, _ := strings.Cut(a.Name, ".")
	switch family {
	case pbs.AttrResourceList, pbs.AttrResourcesUsed:
		_, measured := translate.Amount(resource, "1")
		_, isNumber := wholeNumber(a.Value)
		isOrdered := satisfies(a.Operator, -1) != satisfies(a.Operator, 1)
		// "nodes=2:ppn=4" has an amount, its 2 nodes, but equals only the same words.
		if !measured || (resource == "nodes" && !isNumber && !isOrdered) {
			return nil
		}
		return func(value string) (int64, bool) { return translate.Amount(resource, value) }
	case pbs.AttrCheckpoint:
		return pbs.CheckpointRank
	case pbs.AttrHoldTypes:
		return holdBits
	case pbs.AttrRerunable, pbs.AttrFaultTolerant, pbs.AttrInteractive, pbs.AttrNodeExclusive:
		return truthValue
	case pbs.AttrPriority, pbs.AttrExitStatus, pbs.AttrStartCount, pbs.AttrSessionID, pbs.AttrArrayID:
		return wholeNumber
	}
	if row := pbs.FindAttribute(a.Name); row != nil && row.Time {
		return wholeNumber
	}
	return nil
}

func wholeNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

func truthValue(text string) (int64, bool) {
	isTrue, err := pbs.ParseBool(text)
	if isTrue {
		return 1, true
	}
	return 0, err == nil
}

// holdBits is the same for the same letters in any order.
func holdBits(letters string) (bits int64, valid bool) {
	const all = "uosl"
	for i := range len(all) {
		if strings.Contains(letters, all[i:i+1]) {
			bits |= 1 << i
		}
	}
	return bits, strings.Trim(letters, all+"n") == ""
}
