package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// inert makes rows for attributes that are only stored, so that a site's old configuration loads and prints.
func inert[T any](field func(*T) *pbs.Resources, names string) []row[T] {
	var rows []row[T]
	for _, name := range strings.Fields(names) {
		isOwn := func(r pbs.Resource) bool { return r.Name == name || strings.HasPrefix(r.Name, name+".") }
		rows = append(rows, row[T]{
			name:        name,
			role:        Operator,
			inert:       true,
			perResource: strings.HasPrefix(name, "resources_") || strings.HasPrefix(name, "req_"),
			show: func(o *T) (all api.Attributes) {
				for _, r := range *field(o) {
					if isOwn(r) && r.Value != "" {
						all = append(all, inertAttribute(r.Name, r.Value))
					}
				}
				return all
			},
			change: func(o *T, e edit) error {
				if e.operator == "" && e.resource == "" {
					*field(o) = slices.DeleteFunc(slices.Clone(*field(o)), isOwn)
					return nil
				}
				full := strings.TrimSuffix(name+"."+e.resource, ".")
				value, err := changeInert(name, field(o).Get(full), e)
				*field(o) = field(o).With(pbs.Resource{Resource: translate.Resource{Name: full, Value: value}})
				return err
			},
		})
	}
	return rows
}

// isInertList is true of the inert attributes that Torque prints with a line for each member.
func isInertList(name string) bool {
	switch name {
	case "authorized_users", "extra_resc", "acl_user_hosts", "acl_group_hosts", "node_submit_exceptions", "gres_modifiers",
		"acl", "tokens", "checkpoint_defaults", "numa_board_str", "numa_gpu_node_str":
		return true
	}
	return false
}

func inertAttribute(name, value string) api.Attribute {
	a := api.Attribute{Name: name, Value: api.Text(value)}
	if isInertList(name) {
		a.Members = members(value)
	}
	return a
}

// changeInert keeps a value as it was written, but for the case of True and False.
func changeInert(name, old string, e edit) (string, error) {
	if isInertList(name) {
		return changeInertList(name, members(old), e)
	}
	if e.operator == "+=" || e.operator == "-=" {
		return addToInert(old, e)
	}
	if on, err := pbs.ParseBool(e.value); err == nil && strings.EqualFold(e.value, pbs.FormatBool(on)) {
		return pbs.FormatBool(on), nil
	}
	return noControls(e.value)
}

func changeInertList(name string, entries []string, e edit) (string, error) {
	// These hold a count for each board, so a member may come twice.
	if strings.HasPrefix(name, "numa_") && e.operator != "-=" {
		if e.operator != "+=" {
			entries = nil
		}
		return noControls(strings.Join(append(entries, members(e.value)...), ","))
	}
	err := list("", func(l *[]string) *[]string { return l }, noControls).change(&entries, e)
	return strings.Join(entries, ","), err
}

// addToInert does arithmetic on numbers. Torque prints other values that hold commas in parts, which += joins again.
func addToInert(old string, e edit) (string, error) {
	had, hadErr := strconv.ParseInt(old, 10, 48)
	given, givenErr := strconv.ParseInt(e.value, 10, 48)
	switch {
	case givenErr == nil && (hadErr == nil || old == ""):
		return strconv.FormatInt(arithmetic(had, e.operator, given), 10), nil
	case e.operator == "-=":
		return strings.Join(slices.DeleteFunc(members(old), func(member string) bool { return member == e.value }), ","), nil
	}
	return noControls(strings.TrimPrefix(old+","+e.value, ","))
}

// reported makes rows for status that Torque's dumps hold as if it were a setting. A value is taken and dropped.
func reported[T any](names string) []row[T] {
	var rows []row[T]
	for _, name := range strings.Fields(names) {
		rows = append(rows, row[T]{name: name, role: Operator, dumped: true})
	}
	return rows
}

// noteIneffective reports a change that is accepted, but does less than it did under Torque and its scheduler.
func (a *application) noteIneffective(name string, inert bool, e edit) {
	subject := strings.TrimSuffix(name+"."+e.resource, ".")
	_, isAmount := translate.Amount(e.resource, e.value)
	isLimit := name == AttrResourcesMax || name == AttrResourcesMin
	switch {
	case e.operator == "":
	case inert:
		a.findings = append(a.findings, translate.Finding{
			Level: translate.Ignored, Subject: subject, Reason: "it is kept and printed, but has no effect here",
			Cause: translate.OnlyStored, Attribute: subject,
		})
	case name == AttrResourcesAvailable:
		a.note(translate.Approximated, subject, "nodect lets in jobs that today's nodes cannot hold; no total is enforced")
	case subject == "resources_default.neednodes" && a.Kind != api.Queue:
		a.note(translate.Ignored, subject, "only a queue's keeps jobs to the nodes with a property")
	case subject == "resources_default.nodect" || subject == "resources_default.procct":
		a.note(translate.Ignored, subject, "the server works this out for each job; set resources_default.nodes")
	case isLimit && e.resource == "neednodes":
		a.note(translate.Ignored, subject, "no job asks for it; limit nodect or procct, or set features_required")
	case isLimit && !isAmount:
		a.note(translate.Ignored, subject, "only a number, a size or a time can be a limit")
	case isLimit && e.resource == "nodes" && strings.Contains(e.value, ":"):
		a.note(translate.Approximated, subject,
			"only the number of nodes is compared; limit cores with procct and GPUs with gpus")
	case name == AttrState && e.operator != "-=" && strings.Contains(e.value, "down"):
		a.note(translate.Ignored, "state=down", "a node is down only while it does not answer; use offline")
	}
}
