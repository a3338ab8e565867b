package lsf

import (
	"cmp"
	"math"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func isGPUs(name string) bool { return name == "ngpus" || strings.HasPrefix(name, "ngpus_") }

func (j *job) readGPUs() error {
	for _, u := range j.usages {
		if !isGPUs(u.name) {
			continue
		}
		outcome := header.Ignore("-gpu gives the job's GPUs")
		if !j.has("-gpu") {
			outcome = j.takeGPUs(u.figure)
		}
		if err := j.record(u.option, outcome); err != nil {
			return err
		}
	}
	if o := j.given["-gpu"]; o.Name != "" {
		return j.record(o, j.readGPUOption(o))
	}
	return nil
}

func (j *job) takeGPUs(f figure) header.Outcome {
	if f.unit != 0 || f.amount > pbs.MaxSlots {
		return header.Refuse("write a number of GPUs")
	}
	f.scope, f.amount = cmp.Or(f.scope, api.PerHost), math.Ceil(f.amount)
	j.gpus = f
	return header.Exact(text.Count(int(f.amount), "GPU") + " " + scopeName(f.scope) + ", for this job alone")
}

func (j *job) readGPUOption(o submit.Option) header.Outcome {
	count := figure{option: o, amount: 1}
	var wishes []string
	for item := range strings.SplitSeq(o.Value(), ":") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		var err error
		switch name {
		case "-", "", "mode", "j_exclusive":
		case "num":
			if count, err = parseFigure(o, value); err != nil {
				return header.Refuse("write num=N, num=N/task or num=N/host")
			}
		case "aff", "mps", "block", "gpack", "nvlink", "glink":
			wishes = append(wishes, name)
		case "gmem", "gmodel", "gvendor", "gtile", "mig":
			return header.Refuse("GPUs are not chosen by %s; drop it, and select a property of the hosts that have them", name)
		default:
			return header.Refuse("%.40q is not a setting of GPUs", name)
		}
	}
	outcome := j.takeGPUs(count)
	if len(wishes) > 0 && !outcome.IsRefusal() {
		return header.Approximate("the job gets its GPUs, but %s has no effect", strings.Join(wishes, ", "))
	}
	return outcome
}
