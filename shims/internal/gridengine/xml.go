package gridengine

import (
	"encoding/xml"
	"fmt"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// schemas is where Grid Engine's documents say that their schemas are. Nothing is fetched from there.
const schemas = "http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/"

// element is laid out as Grid Engine does, since scripts read its XML line by line. The zero value is left out.
type element struct {
	name string
	// attributes are XML already, with a blank ahead of each.
	attributes string
	text       string
	children   []element
	isBranch   bool
}

func leaf(name string, value any) element { return element{name: name, text: fmt.Sprint(value)} }

// given is a leaf that is left out if it is empty.
func given[Text ~string](name string, value Text) element {
	if value == "" {
		return element{}
	}
	return leaf(name, value)
}

func leaves(name string, values []string) []element {
	return mapped(values, func(value string) element { return leaf(name, value) })
}

func branch(name string, children ...element) element {
	return element{name: name, children: children, isBranch: true}
}

// list is a branch that is left out if it is empty.
func list[T any](name string, entries []T, convert func(T) element) element {
	if len(entries) == 0 {
		return element{}
	}
	return branch(name, mapped(entries, convert)...)
}

func document(name, schema string, children ...element) element {
	root := branch(name, children...)
	root.attributes = " "
	return root.with("xmlns:xsd", schemas+schema)
}

func (e element) with(attribute, value string) element {
	e.attributes += " " + attribute + `="` + escape(value) + `"`
	return e
}

// called gives an element a name as qhost does, in single quotes.
func (e element) called(attribute, value string) element {
	e.attributes += " " + attribute + "='" + escape(value) + "'"
	return e
}

func (e *element) add(children ...element) { e.children = append(e.children, children...) }

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // A builder does not fail.
	return escaped.String()
}

func (c *call) writeXML(root element) {
	c.Printf("<?xml version='1.0'?>\n")
	c.writeElement(root, "")
}

func (c *call) writeElement(e element, indent string) {
	switch {
	case e.isBranch && e.name == "":
		for _, child := range e.children {
			c.writeElement(child, indent+"  ")
		}
	case e.isBranch:
		c.Printf("%s<%s%s>\n", indent, e.name, e.attributes)
		for _, child := range e.children {
			c.writeElement(child, indent+"  ")
		}
		c.Printf("%s</%s>\n", indent, e.name)
	case e.name != "":
		c.Printf("%s<%s%s>%s</%[2]s>\n", indent, e.name, e.attributes, escape(e.text))
	}
}

func (c *call) listingXML(l *listing) element {
	const schema = "qstat/qstat.xsd"
	if l.groups("c") {
		return document("job_info", schema, mapped(summarize(l.instances, l.used), summaryXML)...)
	}
	running, waiting := branch("queue_info"), branch("job_info")
	for _, r := range l.waiting {
		waiting.add(c.rowXML(l, r, "", leaf("slots", r.slots())))
	}
	if l.isFull() {
		tenants := l.tenants()
		for _, i := range l.instances {
			if !l.has("-ne") || len(tenants[i.name()]) > 0 {
				running.add(c.instanceXML(l, i, tenants[i.name()]))
			}
		}
		return document("job_info", schema, running, waiting)
	}
	for _, r := range l.running {
		if !l.bySlot() {
			running.add(c.rowXML(l, r, r.instance(), leaf("slots", r.slots())))
			continue
		}
		for _, t := range r.tenants() {
			running.add(c.tenantXML(l, t)...)
		}
	}
	return document("job_info", schema, running, waiting)
}

func (c *call) tenantXML(l *listing, t tenant) []element {
	instance := t.Queue + "@" + t.Host
	if !l.bySlot() {
		return []element{c.rowXML(l, t.row, instance, leaf("slots", t.Slots))}
	}
	return mapped(t.roles(), func(role string) element {
		return c.rowXML(l, t.row, instance, leaf("master", role), leaf("slots", 1))
	})
}

func (c *call) instanceXML(l *listing, i instance, tenants []tenant) element {
	e := branch("Queue-List", leaf("name", i.name()), leaf("qtype", queueType), leaf("slots_used", l.used[i.name()]),
		leaf("slots_resv", 0), leaf("slots_total", i.host.Slots), given("load_avg", loadOf(i.host, 5, "")),
		leaf("arch", front.Arch), given("state", i.states()))
	for _, o := range c.offers(l, i) {
		e.add(leaf("resource", o.value).with("name", o.name).with("type", o.source))
	}
	for _, t := range tenants {
		e.add(c.tenantXML(l, t)...)
	}
	return e
}

func summaryXML(s summary) element {
	return branch("cluster_queue_summary", leaf("name", s.name), leaf("load", fmt.Sprintf("%.5f", s.load)),
		leaf("used", s.used), leaf("resv", 0), leaf("available", s.available), leaf("total", s.total),
		leaf("temp_disabled", 0), leaf("manual_intervention", s.blocked))
}

func (c *call) rowXML(l *listing, r row, instance string, slots ...element) element {
	state, moment := "pending", "JB_submission_time"
	if r.isRunning() {
		state, moment = "running", "JAT_start_time"
	}
	e := branch("job_list", leaf("JB_job_number", r.id.Seq), leaf("JAT_prio", fmt.Sprintf("%.5f", r.priority())),
		leaf("JB_name", r.Name), leaf("JB_owner", r.User)).with("state", state)
	if l.has("-ext") {
		e.add(leaf("JB_project", r.get(pbs.AttrProject)), leaf("JB_department", department))
	}
	e.add(leaf("state", r.state()), leaf(moment, c.date(xmlLayout, r.since())))
	if seconds, measured := r.amount(pbs.UsedPrefix, "cput"); measured && r.isRunning() {
		e.add(leaf("cpu_usage", fmt.Sprintf("%d.00000", seconds)))
	}
	if !l.isFull() {
		e.add(leaf("queue_name", instance))
	}
	e.add(slots...)
	e.add(given("tasks", formatTasks(r.tasks)))
	if l.has("-r") {
		e.add(requestsXML(r)...)
	}
	return e
}

func requestsXML(r row) []element {
	w := r.words()
	e := branch("", leaf("full_job_name", r.Name))
	if w.PE != "" {
		e.add(leaf("requested_pe", w.Slots).with("name", w.PE))
	}
	if w.PE != "" && r.isRunning() {
		e.add(leaf("granted_pe", r.slots()).with("name", w.GrantedPE))
	}
	for _, resource := range w.Hard.Resources {
		e.add(leaf("hard_request", resource.Value).with("name", resource.Name).with("resource_contribution", "0.000000"))
	}
	for _, resource := range w.Soft.Resources {
		e.add(leaf("soft_request", resource.Value).with("name", resource.Name))
	}
	e.add(leaves("hard_req_queue", w.Hard.Queues)...)
	e.add(leaves("soft_req_queue", w.Soft.Queues)...)
	e.add(leaves("predecessor_jobs_req", w.Predecessors)...)
	e.add(leaves("predecessor_jobs", r.predecessors(false))...)
	e.add(leaves("ad_predecessor_jobs_req", w.TaskPredecessors)...)
	e.add(leaves("ad_predecessor_jobs", r.predecessors(true))...)
	e.add(leaf("binding", joinOrNone(strings.Fields(w.Binding), " ")))
	return e.children
}
