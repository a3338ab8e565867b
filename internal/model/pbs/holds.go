package pbs

import (
	"strings"
)

// Holds is a set of hold letters, in the order in which Torque prints them.
type Holds string

// The holds. The slot hold is only ever shown, for an element that waits under its array's limit.
const (
	SystemHold   Holds = "s"
	OperatorHold Holds = "o"
	UserHold     Holds = "u"
	SlotHold     Holds = "l"
	settableHold       = "sou"
)

// ParseHolds reads letters from "uos", or "n" for none.
func ParseHolds(text string) (Holds, bool) {
	if text == "n" {
		return "", true
	}
	return Holds("").With(Holds(text)), text != "" && strings.Trim(text, settableHold) == ""
}

// With returns the holds that are in h or in more.
func (h Holds) With(more Holds) Holds { return holdSets[h.bits()|more.bits()] }

// Without returns the holds that are in h and not in fewer.
func (h Holds) Without(fewer Holds) Holds { return holdSets[h.bits()&^fewer.bits()] }

// holdSets has each set of settable holds at the index that bits gives it.
var holdSets = [...]Holds{"", "s", "o", "so", "u", "su", "ou", "sou"}

func (h Holds) bits() (bits int) {
	for i := range len(h) {
		if place := strings.IndexByte(settableHold, h[i]); place >= 0 {
			bits |= 1 << place
		}
	}
	return bits
}
