package accounting

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// A job that is read has its times in order and its cores on its hosts, and is counted once.
func FuzzHistory(f *testing.F) {
	for _, seed := range []string{
		"E;7-3.h;user=a ctime=1 qtime=2 etime=3 start=4 end=9 exec_host=n1/0-3,6+n2/1*2+n1/7 " +
			"Resource_List.nodes=2:ppn=4 Exit_status=-3",
		`e;7[2].h;user=a account="x y" start=4 resources_used.walltime=1:00 total_execution_slots=2 x=A:B ` +
			`Resource_Request_2.0=-L tasks=2`,
		"D;8[].h;requestor=a@h",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		h, line := &History{}, "01/02/2024 03:04:05;"+record
		h.Jobs(nil)
		job, err := h.take(line)
		if job == nil || err != nil {
			return
		}
		if job.User == "" || job.Eligible.Before(job.Created) || job.Start.Before(job.Eligible) ||
			job.End.Before(job.Start) ||
			job.Cores < 0 {
			t.Errorf("%+v cannot have run", job)
		}
		seen, cores := map[string]bool{}, 0
		for _, host := range job.Hosts {
			if seen[host.Name] || host.Name == "" || host.Cores < 1 || host.Width < 1 {
				t.Errorf("the hosts are %+v", job.Hosts)
			}
			seen[host.Name], cores = true, cores+host.Cores
		}
		if len(job.Hosts) > 0 && cores != job.Cores {
			t.Errorf("%d cores on %+v", job.Cores, job.Hosts)
		}
		if again, err := h.take(line); again != nil || err != nil || h.Totals().Repeats != 1 {
			t.Errorf("read again, it gives %+v (%v)", again, err)
		}
	})
}

// No text in a record that is written can pass for another field when it is read.
func FuzzFormat(f *testing.F) {
	for _, seed := range []string{"a user=root", "a;E;1.h;\nb", `"x`, "-L"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, name, account string) {
		r, err := split("01/02/2024 03:04:05;" + Format(Ended, "7.h", []Field{
			{"user", "ana"},
			{"account", account},
			{"jobname", name},
			{"queue", "q"},
			{"start", "4"},
			{"end", "9"},
			{"Exit_status", "3"},
		}))
		testbed.Check(t, err)
		id, _ := parseID(r.id)
		job, err := parseJob(id, r.fields)
		if err != nil || job.User != "ana" || job.Queue != "q" || job.Start.Unix() != 4 || job.End.Unix() != 9 ||
			job.ExitStatus != 3 {
			t.Errorf("%q is read as %+v (%v)", r.fields, job, err)
		}
	})
}
