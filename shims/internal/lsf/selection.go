package lsf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/translate"
)

// filters are the options that [commandLine.admits] reads.
const filters = "-u: -q: -J: -P: -m: -g:"

// admits reports whether a job passes the filters, apart from -u.
func (line commandLine) admits(j job) bool {
	name, request := front.CutIndexes(line.options["-J"])
	onHost := func(s siteinfo.Share) bool { return translate.HasHost(strings.Fields(line.options["-m"]), s.Host) }
	inGroup := func() bool {
		return strings.HasPrefix(strings.Trim(string(j.words().Group), "/")+"/", strings.Trim(line.options["-g"], "/")+"/")
	}
	return (!line.has("-q") || j.Queue == line.options["-q"]) && (!line.has("-P") || j.project() == line.options["-P"]) &&
		(!line.has("-m") || slices.ContainsFunc(j.shares(), onHost)) && (!line.has("-g") || inGroup()) &&
		(!line.has("-J") || front.MatchesName(name, string(j.words().Name)) && hasIndex(request, j))
}

// hasIndex reports whether a list of indexes, if there is one, has the job's.
func hasIndex(request string, j job) bool {
	if request == "" || request == "*" {
		return true
	}
	set, _, _ := pbs.ParseArrayRequest(request) // A bad list has no index.
	return set.Contains(j.id.Index)
}

// users returns those of -u, or nothing for everyone.
func (c *call) users(line commandLine) []string {
	switch users := strings.Fields(line.options["-u"]); {
	case len(users) == 0:
		return []string{c.site.Caller().Name}
	case slices.Contains(users, "all"):
		return nil
	default:
		return users
	}
}

// checkQueue reports an unknown queue of -q.
func (c *call) checkQueue(line commandLine) (known bool) {
	name := line.options["-q"]
	known = !line.has("-q") || slices.ContainsFunc(c.site.Queues(), func(q siteinfo.Queue) bool { return q.Name == name })
	if !known && c.site.Err() == nil {
		c.complainf("%s", front.NoSuchQueue(name))
	}
	return known
}

// listing is jobs and elements in the order of their ids, and the arrays that they belong to.
type listing struct {
	jobs   []job
	arrays map[int64]job
}

// list returns the users' unfinished jobs that pass the filters, and with a period also those that ended within it.
func (c *call) list(line commandLine, period time.Duration, attributes []string) listing {
	users := c.users(line)
	listed := c.site.Listed(api.JobQuery{Users: users, Elements: true, Arrays: true, Attributes: attributes})
	since := time.Now().Add(-period).Unix()
	if period > 0 {
		listed = append(listed, c.site.Finished(api.HistoryQuery{Users: users, Since: since, Attributes: attributes})...)
	}
	l := c.arrange(listed, period > 0)
	l.jobs = cli.Filtered(l.jobs, func(j job) bool {
		return (!j.state().hasEnded() || period > 0 && j.ended() >= since) && line.admits(j)
	})
	return l
}

// arrange sorts the jobs, of which the first with an id counts. If asked to, it adds what never ran of an array.
func (c *call) arrange(listed []api.Job, withEnded bool) listing {
	l := listing{arrays: map[int64]job{}}
	seen, elements := map[pbs.ID]bool{}, map[int64]int{}
	add := func(j job) {
		switch {
		case seen[j.id]:
		case j.isArray():
			l.arrays[j.id.Seq] = j
		default:
			l.jobs = append(l.jobs, j)
			elements[j.id.Seq]++
		}
		seen[j.id] = true
	}
	for _, entry := range listed {
		add(jobOf(entry))
	}
	for number, array := range l.arrays {
		if withEnded && elements[number] < array.indexes().Len() {
			for _, element := range c.neverTried(array) {
				add(element)
			}
		}
	}
	slices.SortFunc(l.jobs, func(a, b job) int { return a.id.Compare(b.id) })
	return l
}

// neverTried returns the elements that were ended while they waited, of which the server keeps only the indexes.
func (c *call) neverTried(array job) (elements []job) {
	detail, err := c.Client.Finished(c.Ctx, array.ID)
	if err != nil || detail.Array == nil {
		return nil // The history is in trouble, and the others can still be shown.
	}
	like := array
	like.State = string(pbs.Completed)
	ended := cmp.Or(array.ended(), time.Now().Unix())
	like.Attributes = append(cli.Filtered(array.Attributes, func(a api.Attribute) bool {
		return !slices.Contains([]string{pbs.AttrExitStatus, pbs.AttrStartTime, pbs.AttrCompTime}, a.Name)
	}), api.Attribute{Name: pbs.AttrCompTime, Value: api.Text(strconv.FormatInt(ended, 10))})
	for _, group := range detail.Array.Endings {
		indexes, _ := pbs.ParseIndexSet(group.Indexes) // The server has written it.
		if group.Ending != api.Deleted && group.Ending != api.Dropped {
			continue
		}
		for index := range indexes.All() {
			like.id.Index = index
			like.ID = like.id.String()
			elements = append(elements, like)
		}
	}
	return elements
}

// operand is a job's number, perhaps with a list of indexes.
type operand struct {
	number  int64
	request string
	// only is nil for the whole job.
	only pbs.IndexSet
}

func (o operand) String() string {
	if o.only == nil {
		return strconv.FormatInt(o.number, 10)
	}
	return strconv.FormatInt(o.number, 10) + "[" + o.request + "]"
}

// parseOperand reads "7", "7[3]" and "7[1-5,9]", and the ids that qsub prints.
func parseOperand(word string) (o operand, ok bool) {
	word, _, _ = strings.Cut(strings.TrimSpace(word), ".")
	digits, request := front.CutIndexes(word)
	number, err := strconv.ParseUint(digits, 10, 62)
	o = operand{number: int64(number), request: strings.TrimSpace(request)}
	if err == nil && o.request != "" && o.request != "*" {
		o.only, err = pbs.ParseIndexSet(o.request)
	}
	return o, err == nil
}

// operands reports a word that is no id. The word 0 stands for all jobs, and gives no operand. Another
// dialect's job of that number is named by its full id.
func (c *call) operands(line commandLine) (operands []operand, ok bool) {
	for _, word := range line.operands {
		// An empty word is a script's unset variable, and must not stand for every job.
		o, ok := parseOperand(word)
		if !ok {
			c.complainf("%.80s: Illegal job ID.", word)
			return nil, false
		}
		if word != "0" {
			operands = append(operands, o)
		}
	}
	return operands, true
}

// find returns what an operand stands for, however long ago it has ended.
func (c *call) find(o operand, attributes []string) listing {
	ids := []pbs.ID{{Seq: o.number, Index: pbs.Plain}, {Seq: o.number, Index: pbs.WholeArray}}
	if o.only.Len() == 1 {
		ids[0].Index = o.only[0].First
	} else if o.only != nil {
		ids = ids[1:]
	}
	for _, id := range ids {
		q := api.JobQuery{ID: id.String(), Elements: true, Arrays: true, History: true, Attributes: attributes}
		if listed := c.site.Listed(q); len(listed) > 0 {
			l := c.arrange(listed, true)
			l.jobs = cli.Filtered(l.jobs, func(j job) bool { return o.only == nil || o.only.Contains(j.id.Index) })
			return l
		}
	}
	return listing{}
}

// chosen returns the jobs of the operands that pass the filters, and the operands that are unknown. Without operands
// it is [call.list].
func (c *call) chosen(line commandLine, operands []operand, period time.Duration, names []string) (listing, []operand) {
	if len(operands) == 0 {
		return c.list(line, period, names), nil
	}
	all := listing{arrays: map[int64]job{}}
	var unknown []operand
	for _, o := range operands {
		l := c.find(o, names)
		if len(l.jobs) == 0 {
			unknown = append(unknown, o)
		}
		all.jobs = append(all.jobs, cli.Filtered(l.jobs, line.admits)...)
		if array, is := l.arrays[o.number]; is {
			all.arrays[o.number] = array
		}
	}
	return all, unknown
}
