package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// row is one attribute of an object of type T.
type row[T any] struct {
	name string
	// role is the least that may change it.
	role Role
	// queueType, if set, is the only type of queue that has it.
	queueType string
	// inert marks one of Torque's attributes that is kept but has no effect here.
	inert bool
	// dumped marks status that Torque prints among the settings.
	dumped bool
	// perResource marks an attribute that is written "name.resource".
	perResource bool
	// show and change are nil for status, which the gateway supplies.
	show   func(*T) api.Attributes
	change func(*T, edit) error
}

// edit is a change to one attribute. An empty operator unsets it.
type edit struct {
	resource, operator, value string
	// stored marks a value from the database, which is taken as it is.
	stored bool
}

// spell checks one of the edit's values, and returns its stored spelling.
func (e edit) spell(check canonical, value string) (string, error) {
	if e.stored {
		return value, nil
	}
	return check(value)
}

var errOnlyAssigned = errors.New("it takes = only")

func (r row[T]) by(role Role) row[T] {
	r.role = role
	return r
}

func (r row[T]) only(queueType string) row[T] {
	r.queueType = queueType
	return r
}

func status[T any](name string) row[T] { return row[T]{name: name} }

func shown(name, value string) api.Attributes {
	if value == "" {
		return nil
	}
	return api.Attributes{{Name: name, Value: api.Text(value)}}
}

func word[T any](name string, field func(*T) *string, check canonical) row[T] {
	return row[T]{
		name: name, role: Operator,
		show: func(o *T) api.Attributes { return shown(name, *field(o)) },
		change: func(o *T, e edit) (err error) {
			switch {
			case e.operator != "" && e.operator != "=":
				return errOnlyAssigned
			case e.value == "":
				*field(o) = ""
			default:
				*field(o), err = e.spell(check, e.value)
			}
			return err
		},
	}
}

// prose is a word to which += adds after a comma, since that is how Torque prints a text that holds commas.
func prose[T any](name string, field func(*T) *string, check canonical) row[T] {
	r := word(name, field, check)
	assign := r.change
	r.change = func(o *T, e edit) error {
		if e.operator == "+=" {
			e.operator, e.value = "=", strings.TrimPrefix(*field(o)+", "+e.value, ", ")
		}
		return assign(o, e)
	}
	return r
}

func optional[T, V any](
	name string, field func(*T) *Optional[V], format func(V) string, next func(V, edit) (V, error),
) row[T] {
	return row[T]{
		name: name, role: Operator,
		show: func(o *T) api.Attributes {
			if !field(o).IsSet {
				return nil
			}
			return shown(name, format(field(o).Value))
		},
		change: func(o *T, e edit) error {
			if e.operator == "" {
				*field(o) = Optional[V]{}
				return nil
			}
			value, err := next(field(o).Value, e)
			*field(o) = Optional[V]{value, true}
			return err
		},
	}
}

func truth[T any](name string, field func(*T) *Optional[bool]) row[T] {
	return optional(name, field, pbs.FormatBool, func(_ bool, e edit) (bool, error) {
		if e.operator != "=" {
			return false, errOnlyAssigned
		}
		return pbs.ParseBool(e.value)
	})
}

func integer[T any](name string, field func(*T) *Optional[int], least int) row[T] {
	return bounded(name, field, least, math.MaxInt32)
}

func bounded[T any](name string, field func(*T) *Optional[int], least, most int) row[T] {
	return optional(name, field, strconv.Itoa, func(old int, e edit) (int, error) {
		given, err := strconv.ParseInt(e.value, 10, 48)
		n := int(arithmetic(int64(old), e.operator, given))
		if err != nil || (!e.stored && (n < least || n > most)) {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return n, nil
	})
}

func decimal[T any](name string, field func(*T) *Optional[float64], least, most float64) row[T] {
	return optional(name, field, FormatDecimal, func(_ float64, e edit) (float64, error) {
		if e.operator != "=" {
			return 0, errOnlyAssigned
		}
		if n, err := strconv.ParseFloat(e.value, 64); err == nil && (e.stored || (n >= least && n <= most)) {
			return n, nil
		}
		return 0, fmt.Errorf("give a number from %s to %s", FormatDecimal(least), FormatDecimal(most))
	})
}

// FormatDecimal returns the stored spelling of a number that may have a fraction.
func FormatDecimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func arithmetic(old int64, operator string, given int64) int64 {
	switch operator {
	case "+=":
		return old + given
	case "-=":
		return old - given
	}
	return given
}

func members(value string) []string {
	var list []string
	for member := range strings.SplitSeq(value, ",") {
		member = strings.TrimSpace(member)
		if member != "" {
			list = append(list, member)
		}
	}
	return list
}

// listOf returns a list in which apply puts each member of an edit into effect.
func listOf[T any](
	name string, field func(*T) *[]string, apply func(list []string, e edit, member string) ([]string, error),
) row[T] {
	return row[T]{
		name: name, role: Operator,
		show: func(o *T) api.Attributes {
			attributes := shown(name, strings.Join(*field(o), ","))
			if attributes != nil {
				attributes[0].Members = *field(o)
			}
			return attributes
		},
		change: func(o *T, e edit) (err error) {
			var next []string
			if e.operator == "+=" || e.operator == "-=" {
				next = slices.Clone(*field(o))
			}
			for _, given := range members(e.value) {
				next, err = apply(next, e, given)
				if err != nil {
					return err
				}
			}
			*field(o) = next
			return nil
		},
	}
}

func list[T any](name string, field func(*T) *[]string, check canonical) row[T] {
	return listOf(name, field, func(list []string, e edit, given string) ([]string, error) {
		member, err := e.spell(check, given)
		if e.operator == "-=" {
			list = slices.DeleteFunc(list, func(old string) bool { return old == member })
		} else if !slices.Contains(list, member) {
			list = append(list, member)
		}
		return list, err
	})
}

// accessList is a list that is kept sorted, as under Torque. That also puts the entries that deny first.
func accessList[T any](name string, field func(*T) *[]string, check canonical) row[T] {
	r := list(name, field, check)
	change := r.change
	r.change = func(o *T, e edit) error {
		err := change(o, e)
		rank := func(entry string) int {
			return strings.Count(entry, "*")*2 - strings.Count(entry[:1], "-") + strings.Count(entry[:1], "+")
		}
		*field(o) = slices.SortedFunc(slices.Values(*field(o)), func(a, b string) int {
			return cmp.Or(rank(a)-rank(b), strings.Compare(a, b))
		})
		return err
	}
	return r
}

// keyedList is a list of "key:amount". An entry takes the place of an earlier one with its key, and -= needs only the
// key.
func keyedList[T any](name string, field func(*T) *[]string, check canonical) row[T] {
	return listOf(name, field, func(list []string, e edit, given string) ([]string, error) {
		entry, err := e.spell(check, given)
		if err != nil && e.operator == "-=" {
			entry, err = check(given + ":0")
		}
		key, _ := splitEntry(entry)
		list = slices.DeleteFunc(list, func(old string) bool { oldKey, _ := splitEntry(old); return oldKey == key })
		if e.operator != "-=" {
			list = append(list, entry)
		}
		return list, err
	})
}

// splitEntry cuts at the last colon.
func splitEntry(entry string) (key, amount string) {
	if i := strings.LastIndexByte(entry, ':'); i >= 0 {
		return entry[:i], entry[i+1:]
	}
	return entry, ""
}

func resources[T any](name string, field func(*T) *pbs.Resources) row[T] {
	return row[T]{
		name: name, role: Operator, perResource: true,
		show: func(o *T) (all api.Attributes) {
			for _, r := range *field(o) {
				all = append(all, shown(name+"."+r.Name, r.Value)...)
			}
			return all
		},
		change: func(o *T, e edit) (err error) {
			*field(o), err = changeResources(*field(o), e)
			return err
		},
	}
}

var errUnknownResource = errors.New("no such resource")

func changeResources(old pbs.Resources, e edit) (pbs.Resources, error) {
	r := translate.Resource{Name: e.resource, Value: e.value}
	switch {
	case e.stored:
		return old.With(pbs.Resource{Resource: r}), nil
	case e.operator == "" && e.resource == "":
		return nil, nil
	case !translate.Known(e.resource) && old.Get(e.resource) == "":
		return nil, errUnknownResource
	case e.operator == "":
		return old.Without(e.resource), nil
	}
	if e.operator != "=" {
		had, _ := translate.Amount(r.Name, old.Get(r.Name))
		given, ok := translate.Amount(r.Name, r.Value)
		if !ok {
			return nil, errOnlyAssigned
		}
		r.Value = strconv.FormatInt(arithmetic(had, e.operator, given), 10)
	}
	var err error
	r.Value, err = translate.Canonical(r)
	if err != nil {
		return nil, err
	}
	if e.operator != "=" {
		r.Value = inLargestUnit(r.Value)
	}
	return old.With(pbs.Resource{Resource: r}), nil
}

// inLargestUnit rewrites a number of bytes, and leaves other values alone.
func inLargestUnit(value string) string {
	digits, isSize := strings.CutSuffix(value, "b")
	n, err := strconv.ParseInt(digits, 10, 64)
	if !isSize || err != nil {
		return value
	}
	units := []string{"b", "kb", "mb", "gb", "tb"}
	for ; n != 0 && n%1024 == 0 && len(units) > 1; n /= 1024 {
		units = units[1:]
	}
	return strconv.FormatInt(n, 10) + units[0]
}
