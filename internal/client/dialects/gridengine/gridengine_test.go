package gridengine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// describedSite has named its parallel environments, and has one unfinished array.
type describedSite struct{}

func attributes(words string) (list api.Attributes) {
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		list = append(list, api.Attribute{Name: name, Value: api.Text(value)})
	}
	return list
}

func (describedSite) Attributes() (api.Attributes, error) {
	return attributes("default_queue=long parallel_environments=smp:pe_slots,mpi:fill_up projects=lab " +
		"memory_resources=tmem,mem:job gpu_resources=gpu,cuda:slot floating_gres=matlab:2"), nil
}

func (describedSite) Objects(kind api.Kind) (*api.Objects, error) {
	const open = "enabled=True started=True"
	objects := map[api.Kind][]api.Object{
		api.Queue: {{Name: "closed"}, {Name: "short", Attributes: attributes(open + " hostlist=n1")},
			{Name: "long", Attributes: attributes(open)}},
		api.Node: {{Name: "n1", Attributes: attributes("np=4 memory=8gb properties=fast")},
			{Name: "n2", Attributes: attributes("np=8 memory=64gb")}, {Name: "old1", Attributes: attributes("np=4")}},
	}
	return &api.Objects{Objects: objects[kind]}, nil
}

func (describedSite) Jobs(q api.JobQuery) (*api.JobList, error) {
	if q.ID != "" && q.ID != "7[]" {
		return nil, pbs.Refuse(pbs.UnknownJob)
	}
	return &api.JobList{Jobs: []api.Job{
		{ID: "7[].head", Name: "first", State: "Q", Attributes: attributes("job_array_request=1-3:1")},
	}}, nil
}

func read(server submit.Server, header string) ([]*submit.Job, error) {
	in := submit.Invocation{Dir: "/work", Server: server, Offline: true}
	return FrontEnd().Read(in, submit.Script{Name: "002.sh", Text: []byte(header + "\ntrue\n")})
}

// settingsLike returns those of a job's settings that want names, in the same form. One that is not set is empty.
func settingsLike(settings []api.Setting, want string) string {
	var got []string
	for _, a := range attributes(want) {
		var value api.Text
		for _, s := range settings {
			if strings.TrimPrefix(s.Name, pbs.ResourcePrefix) == a.Name {
				value = s.Value
			}
		}
		got = append(got, a.Name+"="+string(value))
	}
	return strings.Join(got, " ")
}

func TestDirectives(t *testing.T) {
	for _, tt := range []struct {
		name, header, want string
		undescribed        bool
	}{
		{name: "defaults", header: "#$ -V", want: "Job_Name=002.sh start_dir= Output_Path=. slots=1 Mail_Points=n"},
		{name: "a time has three fields", header: "#$ -l h_rt=1::90", want: "walltime=3690"},
		{name: "no limit", header: "#$ -l h_rt=INFINITY,h_vmem=infinity", want: "walltime= slot_memory="},
		{name: "a soft limit", header: "#$ -l s_rt=50,h_rt=60", want: "walltime=60 signal=USR1@10"},
		{name: "a soft limit alone", header: "#$ -l s_rt=50", want: "walltime=110 signal=USR1@60"},
		{
			name: "h_vmem is for each slot", header: "#$ -pe smp 3 -l h_vmem=1.5k",
			want: "slots=3 slot_rule=pe_slots slot_memory=1500 slot_address_space=1500 unlimited_memory=",
		},
		{
			name: "mem_free is a total and no limit", header: "#$ -pe smp 3 -l mf=2K",
			want: "slot_memory= host_memory=2048 unlimited_memory=True",
		},
		{
			name: "figures do not add up", header: "#$ -pe smp 2 -l tmem=3K,h_vmem=2K,mem_free=5K",
			want: "slot_memory=3072 host_memory= slot_address_space=2048",
		},
		{name: "the site's memory for the job", header: "#$ -pe smp 2 -l mem=3K", want: "mem=3072b slot_memory="},
		{name: "GPUs for the job", header: "#$ -pe smp 2 -l gpu", want: "ngpus=1"},
		{name: "GPUs for each slot", header: "#$ -pe smp 2 -l cuda=2", want: "ngpus=4"},
		{name: "properties and licences", header: "#$ -l fast=false,matlab=2", want: "feature=!fast gres=matlab:2"},
		{name: "a range of slots", header: "#$ -pe m* -6", want: "slots=1-6 slot_rule=fill_up"},
		{name: "hosts to choose from", header: "#$ -l h=(n*&!n2)|old1", want: "hostlist=n1+old1"},
		{name: "hosts to avoid", header: "#$ -l hostname=!old*", want: "hostlist= excludenodes=old1"},
		{name: "hosts by their memory", header: "#$ -l mem_total=32G", want: "hostlist=n2 host_memory="},
		{name: "a host group is a property", header: "#$ -q long@@fast", want: "queue=long hostlist=n1"},
		{name: "the default queue is preferred", header: "#$ -q short -q l*", want: "queue=long hostlist="},
		{name: "an open queue is preferred", header: "#$ -q closed,short", want: "queue=short"},
		{name: "a queue that has the host", header: "#$ -q *o*@n2 -l q=short|long", want: "queue=long hostlist=n2"},
		{name: "a wish does nothing", header: "#$ -soft\n#$ -l h=n2 -q short", want: "queue= hostlist="},
		{name: "a list that is one range", header: "#$ -t 1,3,5-9:2 -tc 2", want: "job_array_request=1-9:2 slot_limit=2"},
		{
			name: "parents", header: "#$ -t 1-3 -hold_jid 5,fi*,nobody -hold_jid 6 -hold_jid_ad 7,8",
			want: "depend=aftergone:5:6:7[],aftereach:7[]",
		},
		{
			name: "names in a path", header: "#$ -o ~/100%/$JOB_NAME_$TASK_ID.${JOB_ID}",
			want: "Output_Path=%{home}/100%%/%{name}_%{index:0}.${JOB_ID}",
		},
		{name: "the later folder wins", header: "#$ -wd /other -cwd", want: "start_dir=/work"},
		{name: "mail adds up", header: "#$ -m e -m bs", want: "Mail_Points=be"},
		{
			name: "-S keeps the profile that #! asks for", header: "#!/bin/sh -l\n#$ -S /bin/bash",
			want: "Shell_Path_List=/bin/bash login_shell=/bin/bash",
		},
		{name: "#! keeps its options", header: "#!/bin/bash -e\n#$ -S /bin/bash", want: "Shell_Path_List="},
		{name: "a binding of two words", header: "#$ -binding pe linear:2 -N x", want: "Job_Name=x"},
		{name: "keywords are no directives", header: "#$Id: x$\n#$ -N x", want: "Job_Name=x"},
		{name: "a saved file", header: "\uFEFF#$ -N x\r\n#$\t-j Y \r", want: "Job_Name=x Join_Path=oe"},
		{
			name: "usual names are guessed", header: "#$ -pe 4way 8 -l mem_per_core=1K,gpu=2,highp", undescribed: true,
			want: "slot_rule=4 slot_memory=1024 ngpus=2 feature=highp",
		},
		{name: "hosts without a site", header: "#$ -l h=!a&!b -q x,y*", undescribed: true, want: "excludenodes=a:b queue=x"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var server submit.Server = describedSite{}
			if tt.undescribed {
				server = nil
			}
			jobs, err := read(server, tt.header)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tt.want, settingsLike(jobs[0].Submission.Settings, tt.want)); diff != "" {
				t.Errorf("%q (-want +got):\n%s", tt.header, diff)
			}
		})
	}
}

func TestRefusalsHaveLineAndCause(t *testing.T) {
	for directive, cause := range map[string]string{
		"-m e me@host":             `"me@host" belongs to no option`,
		"-l h_rt=1, h_vmem=1G":     `"h_vmem=1G" belongs to no option`,
		"–cwd":                     "typographic dash",
		"-N 'open":                 "never closed",
		"-N 1st":                   "cannot start with a digit",
		"-l h_rt=10:00":            "not a time value",
		"-l h_vmem=4GB":            "not a memory value",
		"-l h_vmem=1e400":          "not a memory value",
		"-l rmem=1G":               `unknown resource "rmem"`,
		"-l slots=2":               "use parallel environments",
		"-l h=n9":                  `can't resolve hostname "n9"`,
		"-l h=(n1":                 "not a valid expression",
		"-l arch=sol*":             "architecture",
		"-q short@n2":              `unknown queue "short@n2"`,
		"-pe omp 2":                `environment "omp" does not exist`,
		"-P other":                 `project "other" does not exist`,
		"-t 1-3,7-9":               "one range",
		"-t 1-75001":               "more than 75000 tasks",
		"-t 1-4 -hold_jid_ad 7":    "same range",
		"-hold_jid 7.2":            "whole job",
		"-o a,b":                   "two files",
		"-masterq long":            "nothing like -masterq",
		"-now y":                   "only Grid Engine's qsub",
		"-a 1200":                  "MMDDhhmm",
		"-l h=" + deepExpression(): "not a valid expression",
	} {
		_, err := read(describedSite{}, "#$ -cwd\n#$ "+directive)
		refusal, ok := errors.AsType[*submit.Error](err)
		if !ok || refusal.Position.Line != 2 || !strings.Contains(refusal.Text, cause) {
			t.Errorf("%.40s: got %v, want line 2 and %q", directive, err, cause)
		}
	}
}

func deepExpression() string { return strings.Repeat("(", 1000) + "n1" + strings.Repeat(")", 1000) }

func TestRecognise(t *testing.T) {
	for script, want := range map[string]int{
		"#!/bin/sh\n#$Id: x$\n#$command -cwd\n #$ -cwd\n#$ -rf\n": 0,
		"#!/bin/sh\ntrue\n#$\n#$-cwd\r\n":                         4,
	} {
		if line, found := recognise([]byte(script)); line != want || found != (want > 0) {
			t.Errorf("%q: got line %d, want %d", script, line, want)
		}
	}
}

func TestSourcesOverrideEachOther(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	for path, text := range map[string]string{
		filepath.Join(home, ".sge_request"): "# defaults\n-A home -q short -l h_rt=1,h_vmem=1K",
		filepath.Join(dir, ".sge_request"):  "\uFEFF-A folder\r\n-N folder\r\n",
		filepath.Join(dir, "job.sh"):        "#$ -N one\n#$ -N two -l h_rt=2 -q closed\ntrue\n",
		filepath.Join(dir, "loop"):          "-@ loop",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	in := submit.Invocation{Dir: dir, Environ: []string{"HOME=" + home}, Server: describedSite{}}
	in.Args = []string{"-q", "long@n2", "job.sh", "-N", "it's"}
	s, err := Prepare(in)
	if err != nil {
		t.Fatal(err)
	}
	const want = "Account_Name=folder Job_Name=two walltime=2 slot_memory=1024 queue=long hostlist=n2"
	if got := settingsLike(s.Submission.Settings, want); got != want || len(s.Warnings) != 1 {
		t.Errorf("got %s and the warnings %q, want %s and one", got, s.Warnings, want)
	}
	in.Args = []string{"-@", "loop", "job.sh"}
	if _, err := Prepare(in); err == nil || !strings.Contains(err.Error(), "name each other") {
		t.Errorf("a file that names itself: got %v", err)
	}
}

func FuzzDirectives(f *testing.F) {
	f.Add("#$ -cwd -N x -pe smp 2-4 -l h_vmem=1.5G,h_rt=1::,h=!(a|b)&n* -q l*@n1\n#$ -t 1-9:2 -tc 2", true)
	f.Add("#$ -o 'a b' -S :/bin/sh -v A=1,B -hold_jid 1,f* -binding pe linear:1 -a 01010000 -m be -ac a=b", false)
	f.Fuzz(func(t *testing.T, header string, described bool) {
		if strings.Contains(strings.NewReplacer(`"`, "", "'", "").Replace(header), "-@") {
			t.Skip("would read a file of this machine")
		}
		var server submit.Server
		if described {
			server = describedSite{}
		}
		jobs, err := read(server, header)
		if err != nil {
			if _, ok := errors.AsType[*submit.Error](err); !ok {
				t.Fatalf("%T is no refusal: %v", err, err)
			}
			return
		}
		var stored api.Attributes
		for _, s := range jobs[0].Submission.Settings {
			stored = append(stored, api.Attribute{Name: s.Name, Value: s.Value})
		}
		if _, ok := WordsOf(stored); !ok {
			t.Errorf("the job's words cannot be read back: %q", stored.Get(pbs.AttrDialectWords))
		}
	})
}
