package gridengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// maxQueues bounds the entries of all -q.
const maxQueues = 1000

// Instances is one entry of -q: QUEUE, QUEUE@HOST or QUEUE@@GROUP, where each part may be an expression.
type Instances struct{ queues, hosts expression }

// ParseInstances reads one entry of -q.
func ParseInstances(entry string) (Instances, bool) {
	queue, host, located := strings.Cut(entry, "@")
	if !located {
		host = AllHosts
	}
	queues, queuesOK := parseExpression(cmp.Or(queue, "*"))
	hosts, hostsOK := parseExpression(host)
	return Instances{queues, hosts}, queuesOK && hostsOK
}

// Has reports whether the entry stands for a queue on a host.
func (i Instances) Has(queue string, h siteinfo.Host) bool {
	return i.queues.matches(queue) && i.hosts.holds(NamesOf(h))
}

// IsWhole reports whether the entry names no hosts.
func (i Instances) IsWhole() bool { return slices.Equal(i.hosts.words(), []string{AllHosts}) }

func (d *draft) addQueues(o submit.Option) error {
	requests := d.requests()
	if requests.queuesYield {
		requests.Queues = nil
	}
	requests.queueOption, requests.queuesYield = o, false
	for _, entry := range SplitList(o.Value()) {
		if len(requests.Queues) == maxQueues {
			return rejectf(o, "a job may name at most %d queues", maxQueues)
		}
		if !slices.Contains(requests.Queues, entry) {
			requests.Queues = append(requests.Queues, entry)
		}
	}
	return nil
}

// unknownQueue returns Grid Engine's words for a queue that the site does not have.
func unknownQueue(o submit.Option, entry string) *Error {
	return rejectf(o, `Job was rejected because job requests unknown queue "%s"`, entry).
		advise("qconf -sql lists the queues, and qselect their hosts")
}

// settlePlaces chooses the queue, and keeps the job to the hosts that it asks for.
func (d *draft) settlePlaces(hard demands) error {
	for _, r := range hard.with(architecture) {
		if !r.admits(siteinfo.Host{}) {
			return rejectf(r.option, "error: no suitable queues").advise("the hosts' architecture is %s", Arch)
		}
		d.honour(r.option, "met by every host")
	}
	filters := hard.with(hostName, hostSlots)
	if len(d.site.hostsIfNeeded(hard.with(hostMemory))) > 0 {
		filters = append(filters, hard.with(hostMemory)...)
	}
	entries, err := d.settleQueue(hard.with(queueName))
	if err != nil {
		return err
	}
	if len(entries) > 0 && !slices.ContainsFunc(entries, Instances.IsWhole) {
		either := demand{kind: Complex{meaning: hostName}, expression: expression{operator: '|'}}
		either.option = d.words.Hard.queueOption
		for _, entry := range entries {
			either.expression.operands = append(either.expression.operands, entry.hosts)
		}
		filters = append(filters, either)
	}
	return d.settleHosts(filters)
}

// settleQueue returns the entries of -q that stand for the chosen queue.
func (d *draft) settleQueue(names demands) ([]Instances, error) {
	o, written := d.words.Hard.queueOption, d.words.Hard.Queues
	if len(written) == 0 && len(names) > 0 {
		o, written = names[0].option, []string{names[0].Value}
	}
	if len(written) == 0 {
		return nil, nil
	}
	entries := make([]Instances, len(written))
	var choices []string
	for i, word := range written {
		entry, ok := ParseInstances(word)
		queues := d.queuesOf(entry)
		if !ok || (len(queues) == 0 && d.site.HasServer()) {
			return nil, unknownQueue(o, word)
		}
		entries[i] = entry
		for _, queue := range queues {
			if !slices.Contains(choices, queue) && (len(names) == 0 || names[0].expression.matches(queue)) {
				choices = append(choices, queue)
			}
		}
	}
	if len(choices) == 0 {
		return nil, unknownQueue(o, written[0])
	}
	chosen := choices[0]
	if len(choices) > 1 {
		chosen = d.site.Preferred(choices)
		d.note(o, translate.Approximated, translate.Reinterpreted.Because("a job waits in one queue, which is %s", chosen))
	}
	d.set(o, pbs.AttrQueue, chosen)
	return slices.DeleteFunc(entries, func(entry Instances) bool { return !entry.queues.matches(chosen) }), nil
}

// queuesOf returns the queues that an entry stands for. Without a server, they are those that it names.
func (d *draft) queuesOf(entry Instances) (names []string) {
	if !d.site.HasServer() {
		isVague := func(word string) bool { return isPattern(word) || !entry.queues.matches(word) }
		return slices.DeleteFunc(entry.queues.words(), isVague)
	}
	for _, q := range d.site.Queues() {
		has := func(h siteinfo.Host) bool { return entry.Has(q.Name, h) }
		hostsCount := !entry.IsWhole() && q.Attributes.Get(config.AttrQueueType) != config.Route && len(d.site.Hosts()) > 0
		if entry.queues.matches(q.Name) && (!hostsCount || slices.ContainsFunc(d.site.HostsOf(q), has)) {
			names = append(names, q.Name)
		}
	}
	return names
}

// settleHosts lists the hosts that pass every filter. If the filters only rule hosts out, it lists those instead, so
// that a host which is added later can take the job.
func (d *draft) settleHosts(filters demands) error {
	if len(filters) == 0 {
		return nil
	}
	hosts, err := d.candidates(filters)
	if err != nil {
		return err
	}
	passes := func(h siteinfo.Host) bool {
		return !slices.ContainsFunc(filters, func(r demand) bool { return !r.admits(h) })
	}
	var allowed, excluded []string
	for _, h := range hosts {
		if passes(h) {
			allowed = append(allowed, h.Name)
		} else {
			excluded = append(excluded, h.Name)
		}
	}
	last := filters[len(filters)-1]
	switch onlyRulesOut := passes(siteinfo.Host{Name: "\x00"}); {
	case onlyRulesOut && len(excluded) == 0:
		d.honour(last.option, "met by every host")
	case onlyRulesOut:
		d.setResource(last, "excludenodes", strings.Join(excluded, ":"))
		d.honour(last.option, "keeps the job off "+text.Count(len(excluded), "host"))
	case len(allowed) == 0 && len(last.expression.words()) == 1 && last.kind.meaning == hostName:
		return rejectf(last.option, `can't resolve hostname "%s"`, last.expression.words()[0]).advise("qhost lists the hosts")
	case len(allowed) == 0:
		return rejectf(last.option, "error: no suitable queues").advise("no host matches; qhost lists the hosts")
	default:
		d.setResource(last, "hostlist", strings.Join(allowed, "+"))
		d.honour(last.option, "keeps the job to "+text.Count(len(allowed), "host"))
	}
	return nil
}

// candidates returns the site's hosts or, where they are not known, those that the filters name.
func (d *draft) candidates(filters demands) ([]siteinfo.Host, error) {
	if hosts := d.site.Hosts(); len(hosts) > 0 {
		return hosts, nil
	}
	var hosts []siteinfo.Host
	for _, r := range filters {
		for _, word := range r.expression.words() {
			if r.kind.meaning != hostName || isPattern(word) || strings.HasPrefix(word, "@") {
				return nil, rejectf(r.option, "the site's hosts are not known, so none can be chosen by this").
					advise("name each host, or use a server that has them")
			}
			hosts = append(hosts, siteinfo.Host{Name: word})
		}
	}
	return hosts, nil
}
