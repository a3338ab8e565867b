// Package dis reads and writes DIS, the encoding of Torque's wire protocols: a run of integers and strings with no
// total length, separators or type tags. A [Reader] takes values from a stream within bounds that its caller names, and
// a [Message] collects values to be sent in one write.
//
// An integer is its sign and its digits. More than one digit is preceded by the number of digits, and so is that number
// in turn: 7 is "+7", and 15001 is "5+15001". A string is its length as an integer, and then its bytes.
package dis

import "strconv"

// Message is the encoded form of the values that were added to it. The zero value is empty.
type Message []byte

// Int adds integers.
func (m *Message) Int(values ...int) {
	for _, value := range values {
		sign, digits := byte('+'), strconv.Itoa(value)
		if value < 0 {
			sign, digits = '-', digits[1:]
		}
		m.digitCount(len(digits))
		*m = append(append(*m, sign), digits...)
	}
}

func (m *Message) digitCount(count int) {
	if count > 1 {
		digits := strconv.Itoa(count)
		m.digitCount(len(digits))
		*m = append(*m, digits...)
	}
}

// Text adds strings, which may hold any bytes.
func (m *Message) Text(values ...string) {
	for _, value := range values {
		m.Int(len(value))
		*m = append(*m, value...)
	}
}
