package translate

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// kind is the type of a resource's value.
type kind int

const (
	unknownKind kind = iota
	textKind
	timeKind
	sizeKind
	integerKind
)

func kindOf(name string) kind {
	switch name {
	case "walltime", "cput", "pcput", "mppt", "pmppt", "mpptime":
		return timeKind
	case "mem", "pmem", "vmem", "pvmem", "file", "maxmem", "mppmem", "pf", "ppf", "sds", "psds",
		"srfs_tmp", "srfs_big", "srfs_fast":
		return sizeKind
	case "ncpus", "procs", "ngpus", "mics", "nice", "nodect", "procct", "mpiprocs", "ompthreads", "size",
		"mppwidth", "mppdepth", "mppnppn", "mppnodect", "mppe", "cpupercent", "energy_used", "nodemask", "taskspn",
		"mta", "mtb", "mtc", "mtd", "mte", "mtf", "mtg", "mth":
		return integerKind
	case "nodes", "neednodes", "select", "place", "wd", "tpn", "host", "hostlist", "feature", "naccesspolicy", "signal",
		"gpus", "excludenodes",
		"prologue", "epilogue", "advres", "arch", "cpaadmincookie", "cpaalloccookie", "cpapartitionid", "cpuclock",
		"ddisk", "deadline", "depend", "dmem", "flags", "gattr", "geometry", "gmetric", "gres", "image", "jgroup",
		"jobflags", "latency", "loglevel", "minpreempttime", "minprocspeed", "minwclimit", "mpparch", "mpphost",
		"mpplabels", "mppnodes", "nallocpolicy", "nodeset", "opsys", "os", "other", "partition", "pref", "procs_bitmap",
		"qos", "queuejob", "reqattr", "retrycc", "retrycount", "rmtype", "sid", "software", "spriority", "srfs_assist",
		"stagein", "subnode", "subnode_list", "taskdistpolicy", "template", "termsig", "termtime", "tid", "trig", "trl",
		"var", "vcores", "wcrequeue", Launcher:
		return textKind
	}
	return unknownKind
}

// Known reports whether name is a resource of Torque or Moab, one of PBS Pro that [Parse] acts on, nodect or procct.
func Known(name string) bool { return kindOf(name) != unknownKind }

func isProOnly(name string) bool {
	return slices.Contains([]string{"select", "place", "wd", "ngpus", "mpiprocs", "ompthreads"}, name)
}

func isNQSV(name string) bool {
	switch name {
	case "elapstim_req", "cpunum_job", "cputim_job", "cputim_prc", "memsz_job", "memsz_prc", "vmemsz_job", "vmemsz_prc",
		"gpunum_job", "socknum_job", "venum_job", "coresz_prc", "stacksz_prc", "filesz_prc", "datasz_prc":
		return true
	}
	return false
}

// likelyMeaning returns the way out of a common slip, or nothing.
func likelyMeaning(name string) string {
	lower := strings.ToLower(name)
	switch {
	case Known(lower):
		return "names are lower case: write " + lower
	case lower == "ppn":
		return "ppn is a part of nodes: write nodes=N:ppn=P, with a colon"
	case lower == "memory":
		return "write mem"
	case lower == "time" || lower == "wall" || lower == "wallclock":
		return "write walltime"
	case lower == "node" || lower == "ncpu" || lower == "proc":
		return "write " + lower + "s"
	}
	return ""
}

// Canonical returns the spelling in which a value is stored: a time as HH:MM:SS, a size as a whole number with its
// unit in lower case, anything else as written. Its error is an [*Error] with the fault [BadValue].
// The value of an unknown name is returned as it is: whether it may be asked for is up to [Parse].
func Canonical(r Resource) (string, error) {
	value, err := canonical(r)
	if err != nil {
		return "", refuse(BadValue, r, err)
	}
	return value, nil
}

func canonical(r Resource) (string, error) {
	value := strings.TrimSpace(r.Value)
	switch kindOf(r.Name) {
	case timeKind:
		d, err := parseTime(value)
		return FormatTime(d), err
	case sizeKind:
		s, err := parseSize(value)
		return s.String(), err
	case integerKind:
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return "", errors.New("not a whole number")
		}
		return value, nil
	case textKind:
		return value, new(parser).read(Resource{Name: r.Name, Value: value})
	default:
		return r.Value, nil
	}
}

// Amount returns a value in seconds, in bytes or as a count, so that it can be compared with a limit. The amount of
// nodes is the number of nodes. It returns false if the resource is no quantity, or the value is malformed.
func Amount(name, value string) (int64, bool) {
	value = strings.TrimSpace(value)
	var amount int64
	var err error
	var p parser
	switch kind := kindOf(name); {
	case kind == timeKind:
		var d time.Duration
		d, err = parseTime(value)
		amount = int64(d / time.Second)
	case kind == sizeKind:
		amount, err = parseBytes(value)
	case kind == integerKind || name == "tpn":
		amount, err = strconv.ParseInt(value, 10, 64)
	case name == "gpus":
		err = p.readGPUs(Resource{Name: name, Value: value})
		amount = int64(p.gpus)
	case name == "nodes" || name == "neednodes":
		err = p.readNodes(Resource{Name: name, Value: value})
		amount = int64(chunks(p.nodes))
	default:
		return 0, false
	}
	if err != nil {
		return 0, false
	}
	return amount, true
}
