package rest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// number is read from a bare number or from the object that later versions wrap it in. It is zero where there is
// none, or where it is infinite.
type number int64

// wrapped is a number as v0.0.40 and later write it. Without Set it is ignored.
type wrapped struct {
	Set      bool  `json:"set"`
	Infinite bool  `json:"infinite"`
	Number   int64 `json:"number"`
}

// wrap returns nil for zero, which leaves the field out.
func wrap[T int | int64](n T) *wrapped {
	if n == 0 {
		return nil
	}
	return &wrapped{Set: true, Number: int64(n)}
}

func (n *number) UnmarshalJSON(data []byte) error {
	// Slurm's markers for "none" and "infinite" are -2 and -1, which some releases write without a sign, in 32 or 64 bits.
	const none32, infinite32, beyond = 1<<32 - 2, 1<<32 - 1, 1 << 62
	var value struct {
		Set, Infinite bool
		Number        float64
	}
	var err error
	if bytes.HasPrefix(data, []byte("{")) {
		err = json.Unmarshal(data, &value)
	} else {
		value.Set, err = true, json.Unmarshal(data, &value.Number)
	}
	*n = 0
	if v := value.Number; value.Set && !value.Infinite && v > 0 && v < beyond && v != none32 && v != infinite32 {
		*n = number(v)
	}
	return err
}

func (n number) time() time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(int64(n), 0)
}

// list is read from a list of strings, or from one string with commas.
type list []string

func (l *list) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		if err := json.Unmarshal(data, (*[]string)(l)); err != nil || len(*l) > 0 {
			return err
		}
	}
	*l = nil
	if joined != "" {
		*l = strings.Split(joined, ",")
	}
	return nil
}

// has ignores case, in which the versions differ.
func (l list) has(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(l, func(item string) bool { return strings.EqualFold(item, word) })
	})
}

// exit is read from a raw wait status, or from the object that later versions and slurmdbd give.
type exit struct{ code, signal int }

// outOfMemory is Slurm's own status for a step that was killed for its memory. Read as a wait status, it has the signal
// 125.
const outOfMemory = 253 & 0x7f

func (e *exit) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		var status number
		err := json.Unmarshal(data, &status)
		e.signal = int(status & 0x7f)
		if e.signal == 0 {
			e.code = int(status >> 8 & 0xff)
		}
		return err
	}
	var value struct {
		Status list
		Code   number `json:"return_code"`
		Signal struct {
			ID    number
			OldID number `json:"signal_id"`
		}
	}
	err := json.Unmarshal(data, &value)
	e.signal = int(max(value.Signal.ID, value.Signal.OldID))
	if e.signal == 0 {
		e.code = int(value.Code)
	}
	if value.Status.has("OUT_OF_MEMORY") {
		*e = exit{signal: outOfMemory}
	}
	return err
}
