package translate

import (
	"errors"
	"testing"
)

func TestCanonical(t *testing.T) {
	for in, want := range map[string]string{
		"walltime=90": "00:01:30", "walltime=90:00": "01:30:00", "walltime=1:90:90": "02:31:30",
		"walltime=08:09:08": "08:09:08", "walltime=1:12:30:15": "36:30:15", "walltime=:30": "00:00:30",
		"walltime=1:30.2": "00:01:30", "walltime=1:30.5": "00:01:31", "walltime=1-00:00:00": "24:00:00",
		"walltime=1-12": "36:00:00", "cput=99999:00:00": "99999:00:00", "mem=1024": "1024b", "mem=100M": "100mb",
		"mem=1024MB": "1024mb", "mem=10mw": "10mw", "file=1p": "1pb", "mem=010mb": "10mb", "mem=010.0mb": "10mb",
		"mem=1.5gb": "1536mb", "mem=1gib": "1gb", "mem=.5 GB": "512mb", "mem=1.1mb": "1127kb", "nodes=2:ppn=4": "2:ppn=4",
		"nodect=3": "3", "procct=8": "8", "qos=High": "High", "colour=Blue": "Blue",
	} {
		if got, err := Canonical(resourceList(in)[0]); got != want || err != nil {
			t.Errorf("Canonical(%s) = %q, %v; want %q", in, got, err, want)
		}
	}
}

func TestCanonicalRefuses(t *testing.T) {
	for _, r := range resourceList("walltime=soon,walltime=-5,walltime=,walltime=:,walltime=1:1:1:1:1,walltime=1-2-3," +
		"walltime=99999999999999999999,mem=gb,mem=4xb,mem=-1gb,mem=1e3,mem=1.2.3,mem=9999999pb," +
		"procs=many,nodes=-1,select=1:") {
		_, err := Canonical(r)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Fault != BadValue || refusal.Resource != r.Name {
			t.Errorf("Canonical(%s=%s) = %v, want a bad value", r.Name, r.Value, err)
		}
	}
}

func TestAmount(t *testing.T) {
	const none = -1
	for in, want := range map[string]int64{
		"walltime=1:00": 60, "mem=2kb": 2048, "file=1kw": 8192, "procct=8": 8, "nodes=2:ppn=4+n1": 3,
		"mem=lots": none, "nodes=1+": none, "qos=5": none, "colour=5": none,
	} {
		r := resourceList(in)[0]
		if got, ok := Amount(r.Name, r.Value); ok != (want != none) || ok && got != want {
			t.Errorf("Amount(%s) = %d, %v; want %d", in, got, ok, want)
		}
	}
}

// FuzzCanonical checks that a stored spelling is final, and keeps the amount.
func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{"1:30.5", "1-2:3", "1.1GiB", "0.3w", "4096pb", " 2:ppn=4 ", "+5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, name := range []string{"walltime", "mem", "procs", "nodes"} {
			stored, err := Canonical(Resource{Name: name, Value: value})
			if err != nil {
				continue
			}
			if again, err := Canonical(Resource{Name: name, Value: stored}); again != stored {
				t.Errorf("%s=%q is stored as %q, and that as %q (%v)", name, value, stored, again, err)
			}
			before, _ := Amount(name, value)
			if after, ok := Amount(name, stored); !ok || after != before {
				t.Errorf("%s=%q is %d, and %q is %d", name, value, before, stored, after)
			}
		}
	})
}
