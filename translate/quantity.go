package translate

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Upper bounds, far above any real request, that keep sums and products from overflowing.
const (
	maxCount   = 1 << 24
	maxSeconds = 250 * 365 * 24 * 3600
	maxBytes   = 1 << 62
	// maxQuantityText bounds the text of a time or a size.
	maxQuantityText = 64
)

const (
	digits       = "0123456789"
	sizePrefixes = "kmgtp"
	wordBytes    = 8
)

var (
	errTime = Malformed.Because("not a time").Advise("write seconds or [[[DD:]HH:]MM:]SS, such as 01:30:00")
	errSize = Malformed.Because("not a size").Advise("write a number and b, kb, mb, gb, tb or pb, such as 4gb")
)

func onlyDigits(text string) bool { return strings.Trim(text, digits) == "" }

func isNumber(text string) bool { return text != "" && onlyDigits(text) }

// FormatTime returns d as HH:MM:SS, with as many hours as it takes. Parts of a second are dropped.
func FormatTime(d time.Duration) string {
	seconds := int64(max(d, 0) / time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// parseTime reads [[[DD:]HH:]MM:]SS[.fraction], in which no field has a limit, or Slurm's DD-HH[:MM[:SS]].
func parseTime(text string) (time.Duration, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(text) > maxQuantityText || !onlyDigits(fraction) || !strings.ContainsAny(text, digits) {
		return 0, errTime
	}
	units := []int64{86400, 3600, 60, 1}
	days, clock, dashed := strings.Cut(whole, "-")
	if dashed {
		if days == "" || clock == "" {
			return 0, errTime
		}
		whole = days + ":" + clock
	}
	fields := strings.Split(whole, ":")
	if len(fields) > len(units) {
		return 0, errTime
	}
	if !dashed {
		units = units[len(units)-len(fields):]
	}
	var seconds int64
	if fraction >= "5" {
		seconds = 1
	}
	for i, field := range fields {
		if !onlyDigits(field) {
			return 0, errTime
		}
		n, _ := strconv.ParseInt("0"+field, 10, 64) // Too many digits give the largest number.
		seconds += min(n, maxSeconds+1) * units[i]
	}
	if seconds > maxSeconds {
		return 0, errors.New("the time is over 250 years")
	}
	return time.Duration(seconds) * time.Second, nil
}

// size is a whole number of one of Torque's units.
type size struct {
	number int64
	// power is 0 for no prefix, 1 for k, and so on.
	power int
	words bool
}

func (s size) unitBytes() int64 {
	if s.words {
		return wordBytes << (10 * s.power)
	}
	return 1 << (10 * s.power)
}

func (s size) bytes() int64 { return s.number * s.unitBytes() }

func (s size) String() string {
	text := strconv.FormatInt(s.number, 10)
	if s.power > 0 {
		text += sizePrefixes[s.power-1 : s.power]
	}
	if s.words {
		return text + "w"
	}
	return text + "b"
}

// parseSize moves a fraction to a smaller unit, and rounds up what is still left at the kilobyte.
func parseSize(text string) (size, error) {
	unit := strings.TrimLeft(text, digits+".")
	number := text[:len(text)-len(unit)]
	s, known := parseUnit(strings.ToLower(strings.TrimSpace(unit)))
	if !known || len(text) > maxQuantityText || !isNumber(strings.Replace(number, ".", "", 1)) {
		return size{}, errSize
	}
	amount, _ := new(big.Rat).SetString(number) // Its form has been checked.
	for ; !amount.IsInt() && s.power > 1; s.power-- {
		amount.Mul(amount, big.NewRat(1024, 1))
	}
	whole := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !amount.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	if whole.Cmp(big.NewInt(maxBytes/s.unitBytes())) > 0 {
		return size{}, errors.New("the size is over 4096pb")
	}
	s.number = whole.Int64()
	return s, nil
}

func parseUnit(unit string) (s size, known bool) {
	if unit != "" {
		s.power = strings.IndexByte(sizePrefixes, unit[0]) + 1
	}
	if s.power > 0 {
		unit = strings.TrimPrefix(unit[1:], "i")
	}
	s.words = unit == "w"
	return s, unit == "" || unit == "b" || unit == "w"
}

func parseBytes(text string) (int64, error) {
	s, err := parseSize(text)
	return s.bytes(), err
}

// parseCount reads a whole number from least to [maxCount].
func parseCount(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > maxCount {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, maxCount)
	}
	return n, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "", "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, Problem{Cause: Malformed, Fix: "write true or false, or the name alone"}
}
