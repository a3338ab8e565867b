package translate

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Generic is an amount of a resource that the site defines, such as a licence, and the entry that asked for it.
type Generic struct {
	Name   string
	Count  int64
	Source Resource
}

// Generics returns the counted resources in r.Site: the entries of gres and software but for GPUs, mics, and any
// resource unknown to Torque whose value is a whole number. Each name comes once, with its largest count, and none
// with a count of zero.
func (r *Request) Generics() []Generic {
	var all []Generic
	places := map[string]int{}
	for _, source := range r.Site {
		for _, g := range genericsOf(source) {
			switch i, seen := places[g.Name]; {
			case g.Count == 0:
			case !seen:
				places[g.Name] = len(all)
				all = append(all, g)
			case g.Count > all[i].Count:
				all[i] = g
			}
		}
	}
	return all
}

func genericsOf(r Resource) []Generic {
	if r.Name == "gres" || r.Name == "software" {
		list, _, _ := parseGenerics(r)
		return slices.DeleteFunc(list, func(g Generic) bool { return r.Name == "gres" && isGPU(g.Name) })
	}
	if count, err := strconv.ParseUint(r.Value, 10, 62); err == nil && (!Known(r.Name) || r.Name == "mics") {
		return []Generic{{r.Name, int64(count), r}}
	}
	return nil
}

// parseGenerics reads Moab's "a+2%b:3%c@4%d". A word where a count could stand starts another entry, but after gpu it
// is a model.
func parseGenerics(r Resource) (list []Generic, models []string, err error) {
	for _, entry := range splitAny(r.Value, "%") {
		start := len(list)
		for _, word := range splitAny(entry, "+:@") {
			count, err := strconv.ParseUint(word, 10, 62)
			switch named := len(list) > start; {
			case named && err == nil:
				list[len(list)-1].Count, start = int64(count), len(list)
			case named && isGPU(list[len(list)-1].Name):
				models = append(models, word)
			case isNumber(word):
				return nil, nil, errors.New(
					"a count is too large or follows no name; the form is NAME[+COUNT], with % between entries")
			default:
				list = append(list, Generic{word, 1, r})
			}
		}
	}
	return list, models, nil
}

func isGPU(name string) bool {
	return strings.EqualFold(name, "gpu") || strings.EqualFold(name, "gpus")
}

// addGresGPUs gives each chunk the GPUs that the first gres with any names, unless the job has GPUs by another word.
func (p *parser) addGresGPUs() {
	request := &p.request
	for i, r := range request.Site {
		if r.Name != "gres" {
			continue
		}
		list, models, _ := parseGenerics(r)
		at := slices.IndexFunc(list, func(g Generic) bool { return isGPU(g.Name) && g.Count > 0 })
		if at < 0 {
			continue
		}
		if slices.ContainsFunc(request.Groups, func(g Group) bool { return g.GPUs > 0 }) {
			if len(list) > 1 {
				p.noteTerm(Ignored, r, term{Name: list[at].Name}, Overridden.Because("the job's GPUs are already given"))
			}
			return
		}
		if len(models) > 0 {
			p.note(Approximated, r,
				Reinterpreted.Because("GPUs are not chosen by their model").Advise("ask for a property with feature="))
			p.refuseLast()
		}
		for j := range request.Groups {
			request.Groups[j].GPUs = int(min(list[at].Count, maxCount))
		}
		request.GPUGres = r
		if len(list) == 1 {
			request.Site = append([]Resource(nil), slices.Delete(request.Site, i, i+1)...)
		}
		return
	}
}

// WithGPUsAsGres returns the request with the GPUs of [Request.GPUGres] moved from the chunks back to Site. That is how
// [ToSlurm] reads it: Slurm counts them for each node, however many chunks share it.
func (r *Request) WithGPUsAsGres() Request {
	moved := *r
	if r.GPUGres.Name == "" {
		return moved
	}
	moved.GPUGres, moved.Groups = Resource{}, slices.Clone(r.Groups)
	for i := range moved.Groups {
		moved.Groups[i].GPUs = 0
	}
	if !slices.Contains(r.Site, r.GPUGres) {
		moved.Site = slices.Concat(r.Site, []Resource{r.GPUGres})
	}
	return moved
}
