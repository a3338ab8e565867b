package shims

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// jobTest is one of qselect's conditions.
type jobTest struct {
	// attribute is the one that passes reads, if any.
	attribute string
	passes    func(api.Job) bool
}

func passesAll(job api.Job, tests []jobTest) bool {
	return !slices.ContainsFunc(tests, func(test jobTest) bool { return !test.passes(job) })
}

func jobTests(options []getopt.Option, now time.Time) ([]jobTest, error) {
	var tests []jobTest
	for _, option := range options {
		values := []string{option.Value}
		if option.Letter == 'l' {
			values = strings.Split(option.Value, ",")
		}
		for _, value := range values {
			test, err := newJobTest(option.Letter, value, now)
			if err != nil {
				return nil, fmt.Errorf("illegal -%c value %q: %w", option.Letter, value, err)
			}
			if test.passes != nil {
				tests = append(tests, test)
			}
		}
	}
	return tests, nil
}

// newJobTest returns the zero test for the options that shape the query instead.
func newJobTest(letter byte, value string, now time.Time) (jobTest, error) {
	switch letter {
	case 'N':
		return jobTest{passes: func(job api.Job) bool { return string(job.Name) == value }}, nil
	case 'A':
		return attributeTest(pbs.AttrAccountName, func(account string) bool { return account == value }), nil
	case 'H':
		return stateTest("C")
	case 's':
		return stateTest(value)
	case 'h':
		return holdTest(value)
	case 'r':
		if value != "y" && value != "n" {
			return jobTest{}, errors.New("it must be y or n")
		}
		return attributeTest(pbs.AttrRerunable,
			func(rerunnable string) bool { return (rerunnable == "False") == (value == "n") }), nil
	case 'p':
		return amountTest(pbs.AttrPriority, value, "a whole number",
			func(text string) (int64, bool) { return wholeNumber(cmp.Or(text, "0")) }, wholeNumber)
	case 'c':
		return amountTest(pbs.AttrCheckpoint, value, "n, s, c, c=MINUTES or u", pbs.CheckpointRank, pbs.CheckpointRank)
	case 'a':
		return amountTest(pbs.AttrExecutionTime, value, "a time, [[[[CC]YY]MM]DD]hhmm[.SS]", wholeNumber,
			func(text string) (int64, bool) { return selectionTime(text, now) })
	case 'l':
		return resourceTest(strings.TrimSpace(value))
	}
	return jobTest{}, nil
}

func attributeTest(name string, passes func(value string) bool) jobTest {
	return jobTest{name, func(job api.Job) bool { return passes(job.Attributes.Get(name)) }}
}

func stateTest(letters string) (jobTest, error) {
	letters = strings.ReplaceAll(letters, "F", "C") // PBS Pro's letter for a finished job.
	if letters == "" || strings.Trim(letters, "CEHQRSTW") != "" {
		return jobTest{}, errors.New("the states are C, E, H, Q, R, S, T and W")
	}
	return jobTest{passes: func(job api.Job) bool { return strings.Contains(letters, job.State) }}, nil
}

// holdTest passes the jobs that have exactly these holds.
func holdTest(letters string) (jobTest, error) {
	if err := checkHoldLetters(letters); err != nil {
		return jobTest{}, err
	}
	return attributeTest(pbs.AttrHoldTypes, func(holds string) bool {
		holds = cmp.Or(holds, "n")
		return strings.Trim(holds, letters) == "" && strings.Trim(letters, holds) == ""
	}), nil
}

// relation tells from the result of [cmp.Compare] whether a test holds.
type relation func(order int) bool

// cutRelation takes ".gt." or the like from the start of text. Without one, the relation is equality.
func cutRelation(text string) (holds relation, rest string, found bool) {
	relations := map[string][]int{
		".eq.": {0}, ".ne.": {-1, 1}, ".ge.": {0, 1}, ".gt.": {1}, ".le.": {-1, 0}, ".lt.": {-1},
	}
	for name, orders := range relations {
		if len(text) >= len(name) && strings.EqualFold(text[:len(name)], name) {
			return func(order int) bool { return slices.Contains(orders, order) }, text[len(name):], true
		}
	}
	return func(order int) bool { return order == 0 }, text, false
}

// amountTest compares an attribute with "[.op.]value". A job without the attribute fails.
func amountTest(name, condition, form string, readJob, readValue func(string) (int64, bool)) (jobTest, error) {
	holds, text, _ := cutRelation(condition)
	wanted, ok := readValue(text)
	if !ok {
		return jobTest{}, fmt.Errorf("it must be %s, alone or after .eq., .ne., .ge., .gt., .le. or .lt", form)
	}
	return attributeTest(name, func(value string) bool {
		amount, ok := readJob(value)
		return ok && holds(cmp.Compare(amount, wanted))
	}), nil
}

func resourceTest(condition string) (jobTest, error) {
	dot := strings.IndexByte(condition, '.')
	holds, wanted, found := cutRelation(condition[max(dot, 0):])
	if dot <= 0 || !found || wanted == "" {
		return jobTest{}, errors.New("write resource.op.value, such as mem.gt.2gb")
	}
	name := strings.ToLower(condition[:dot])
	amountOf := func(text string) (int64, bool) { return translate.Amount(name, text) }
	wantedAmount, isQuantity := amountOf(wanted)
	ordered := holds(-1) != holds(1)
	if _, measured := amountOf("1"); !isQuantity && (measured || ordered) {
		return jobTest{}, fmt.Errorf("%s is not an amount of %s", wanted, name)
	}
	// "nodes=2:ppn=4" has an amount, its 2 nodes, but equals only the same words.
	_, isNumber := wholeNumber(wanted)
	byText := !isQuantity || name == "nodes" && !ordered && !isNumber
	return jobTest{pbs.AttrResourceList, func(job api.Job) bool {
		value := job.Attributes.Get(pbs.ResourcePrefix + name)
		if byText {
			return value != "" && holds(cmp.Compare(value, wanted))
		}
		amount, ok := amountOf(value)
		return ok && holds(cmp.Compare(amount, wantedAmount))
	}}, nil
}

func wholeNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// selectionTime reads a time as qsub -a does, so that the same words find the job again.
func selectionTime(text string, now time.Time) (int64, bool) {
	at, err := submit.ParseStartTime(text, now.In(submit.Zone(os.LookupEnv("TZ"))))
	return at.Unix(), err == nil
}
