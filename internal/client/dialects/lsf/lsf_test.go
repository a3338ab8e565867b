package lsf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// cluster has two hosts of 4 slots and 16 GB, and the caller's jobs 5 and 6[1-3]. Its value is the server's attributes.
type cluster string

func attributes(list string) (all api.Attributes) {
	for entry := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(entry, "=")
		all = append(all, api.Attribute{Name: name, Value: api.Text(value)})
	}
	return all
}

func (c cluster) Attributes() (api.Attributes, error) { return attributes(string(c)), nil }

func (cluster) Objects(kind api.Kind) (*api.Objects, error) {
	return &api.Objects{Objects: map[api.Kind][]api.Object{
		api.Queue: {{Name: "shut"}, {Name: "batch", Attributes: attributes("enabled=True started=True")}},
		api.Node: {
			{Name: "n1", Attributes: attributes("np=4 memory=16gb properties=fast gres=tape:2")},
			{Name: "n2", Attributes: attributes("np=4 memory=16gb gpus=2")},
		},
	}[kind]}, nil
}

func (cluster) Jobs(q api.JobQuery) (*api.JobList, error) {
	jobs := []api.Job{{ID: "5", Name: "prep"}, {ID: "6[]", Name: "part", Attributes: attributes("job_array_request=1-3")}}
	return &api.JobList{Jobs: slices.DeleteFunc(jobs, func(j api.Job) bool { return q.ID != "" && q.ID != j.ID })}, nil
}

func prepare(server submit.Server, script string, args ...string) (*Submission, error) {
	return Prepare(submit.Invocation{
		Args: args, Stdin: strings.NewReader(script), Dir: "/w", Server: server, Offline: server == nil,
		Environ: []string{"A=a", "B=b", "LSB_JOBINDEX_END=9"},
	})
}

// facts returns a job's settings, variables, findings and command.
func facts(s *Submission) (all []string) {
	for _, setting := range s.Submission.Settings {
		all = append(all, strings.TrimPrefix(setting.Name, pbs.ResourcePrefix)+"="+string(setting.Value))
	}
	for _, entry := range s.Submission.Environment {
		all = append(all, "$"+string(entry))
	}
	for _, f := range s.Submission.Findings {
		all = append(all, fmt.Sprintf("line %d %s", f.Position.Line, f.Level))
	}
	return append(all, api.Convert[string](s.Submission.Command)...)
}

func TestRequests(t *testing.T) {
	const inGB, usual = cluster("lsf_memory_unit=GB lsf_memory_scope=slot"), cluster("floating_gres=matlab:4")
	for _, tt := range []struct {
		name   string
		server submit.Server
		// header has a directive on each line. want has facts with semicolons between them; one behind ! starts no fact.
		header, want string
		args         []string
	}{
		{"defaults, in a folder that cannot be written", usual, "", "start_dir=/w;Output_Path=%{home}/lsf.o%{number};" +
			"Join_Path=oe;!replace_files;$A=a;!$LSB_JOBINDEX_END;Job_Name=true;slots=1;user_kill_delay=10", nil},
		{"a bare time is minutes", nil, "-W 90", "walltime=01:30:00", nil},
		{"two fields are hours", nil, "-W 10:75", "walltime=11:15:00", nil},
		{"a fraction of minutes", nil, "-W 1.5", "walltime=00:01:30", nil},
		{"the later option wins", nil, "-oo a\n-o b%J.%I\n-eo c%j", "Output_Path=b%{number}.%{index:0};Error_Path=c%%j;" +
			"replace_files=e;!Join_Path;line 1 ignored;line 3 approximated", nil},
		{"the command line wins", nil, "-n 2 -R 'fast span[hosts=1]'", "slots=3;slot_rule=pe_slots;feature=big",
			[]string{"-n3", "-R", "select[big]"}},
		{"a line with a typographic dash", nil, "\u2013cwd /x", "start_dir=/w;line 1 ignored", nil},
		{"an array", nil, "-J a[1-10,20-30:2]%2", "Job_Name=a;job_array_request=1-10,20-30:2%2;$LSB_JOBINDEX_END=30", nil},
		{"the first open queue", usual, "-q 'shut batch'", "queue=batch", nil},
		{"mail", nil, "-B\n-N", "Mail_Points=aeb", nil},
		{"some variables", nil, "-env \"all, ~B, C='1,2'\"", "$A=a;!$B=;$C=1,2", nil},
		{"a login shell's variables", nil, "-L /bin/bash", "login_shell=/bin/bash;!$A=", nil},

		{"sections without quotes", nil, "-R rusage[mem=1G] span[ptile=1] -n2", "slot_rule=1;slots=2", nil},
		{"slots anywhere", usual, "-n 2,6", "slots=2-6;slot_rule=fill_up", nil},
		{"memory is only reserved", usual, "-n 2 -R rusage[mem=1.5G]",
			"host_memory=1610612736;unlimited_memory=True;slot_rule=pe_slots", nil},
		{"the larger figure", usual, "-M 3GB! -R rusage[mem=2GB]", "host_memory=3221225472;!unlimited_memory", nil},
		{"memory on several hosts", usual, "-n 6 -M 1G", "slot_rule=4", nil},
		{"the site's unit and scope", inGB, "-n 4 -M 2", "slot_memory=2147483648;slot_rule=fill_up;!line", nil},
		{"a figure's own scope", inGB, "-n 4 -R rusage[mem=1/job]", "mem=1048576kb;!slot_memory", nil},
		{"-M in KB beside MB", inGB, "-M 8192000 -R rusage[mem=8000]", "slot_memory=8388608000", nil},
		{"-M that only KB can mean", usual, "-M 1048576", "host_memory=1073741824;line 1 approximated", nil},
		{"GPUs on one host", usual, "-n 4 -gpu num=2:mode=shared", "ngpus=2;slot_rule=pe_slots", nil},
		{"GPUs on each host", nil, "-n 4 -R 'span[ptile=2] rusage[ngpus_excl_p=1]'", "gres=gpu:1;slot_rule=2", nil},
		{"GPUs for each slot", nil, "-n 4 -gpu num=1/task", "ngpus=4;slot_rule=fill_up", nil},
		{"cores for each task", nil, "-n 4 -R 'span[ptile=2] affinity[core(3)]'", "slots=12;slot_rule=6", nil},
		{"whole hosts", usual, "-nnodes 2", "slots=8;slot_rule=4;node_exclusive=True", nil},
		{"the site's resources", usual, "-R rusage[tape=1:matlab=2,tmp=9:duration=1h]",
			"gres=tape:1;software=matlab:2;line 1 ignored", nil},

		{"properties", nil, "-R fast -R '!(a || b)' -R 'select[(c||!d) && model==X && type==any]'",
			"feature=fast:!a:!b:c|!d:X", nil},
		{"hosts ruled out", nil, "-R \"select[hname!='a' && hname!=b]\"", "excludenodes=a:b;!hostlist", nil},
		{"a range of hosts", nil, "-m 'n[1:3]+2' -R 'hname!=n2'", "hostlist=n1+n3", nil},
		{"a host group", usual, "-m fast", "hostlist=n1", nil},
		{"a test of hosts", usual, "-R 'ncpus>=4 && (ngpus>0 || maxmem>20G)'", "hostlist=n2", nil},
		{"a test of load", usual, "-R 'select[tmp>100]'", "!hostlist;line 1 ignored", nil},

		{"ids and names", usual, "-w \"7.head && ended(p*) && exit('prep', > 2) && started(8[2].head)\"",
			"depend=after:8[2],afterany:5:6,afterexit=3-255:5,afterok:7", nil},
		{"elements", usual, "-J b[1-2] -w 'done(part[*]) && done(6[1,3]) && numended(6, > 1)'",
			"depend=afterany:6[][2],aftereachok:6,afterok:6[1]:6[3]", nil},
		{"a name that cannot be looked up", nil, "-w done(a)", "!depend;line 1 approximated", nil},
		{"a command", nil, "", `a | b "c d" 'e "f"' $G;Job_Name=a_|_b_"c_d"_'e_"f"'_$G`,
			[]string{"a | b", "c d", `e "f"`, "$G"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, err := prepare(tt.server, "#BSUB "+strings.ReplaceAll(tt.header, "\n", "\n#BSUB ")+"\ntrue\n", tt.args...)
			if err != nil {
				t.Fatal(err)
			}
			if _, _, err := s.Settings(); err != nil {
				t.Error(err)
			}
			got := facts(s)
			for fact := range strings.SplitSeq(tt.want, ";") {
				absent, isAbsent := strings.CutPrefix(fact, "!")
				starts := func(f string) bool { return strings.HasPrefix(f, absent) }
				if isAbsent && slices.ContainsFunc(got, starts) || !isAbsent && !slices.Contains(got, fact) {
					t.Errorf("want %s in:\n%s", fact, strings.Join(got, "\n"))
				}
			}
		})
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for directive, cause := range map[string]string{
		`-N "Job done"`: "belongs to no option", "-z": "no such option", "-W 1:00:00": "without seconds",
		"-J a[0-3]": "start at 1", "-J a[3-1]": "must rise", "-n 4,2": "MIN,MAX", "-M 4XB": "a size",
		"-R span[hosts=2]": "hosts=1", "-R rusage[mem]": "NAME=AMOUNT", "-R select[a&&]": "expression",
		"-R '2*{fast}'": "compound", "-R 'rusage[a=1||b=1]'": "a choice", "-R ncpus>8": "no host passes",
		"-R 'fast || tmp>1'": "test of tmp", "-n 8 -R same[model]": "not grouped", "-gpu num=1:gmem=16G": "gmem",
		"-w '5 || 6'": "|| and !", "-w !done(5)": "|| and !", "-w numrun(6,>1)": "numrun()", "-w done(x)": "no job named x",
		"-J a[1-4] -w done(6[*])": "lacks some", "-E true": "around a job", "-I -J a[1-2]": "cannot be an array",
		"-w " + strings.Repeat("(", 40) + "5": "nest at most", "-q other": "no queue other", "-m n3": "n3 is no host",
	} {
		_, err := prepare(cluster(""), "#!/bin/sh\n#BSUB "+directive+"\ntrue\n")
		refusal, ok := errors.AsType[*submit.Error](err)
		if !ok || refusal.Position.Line != 2 || !strings.Contains(refusal.Text, cause) {
			t.Errorf("%s: got %v, want line 2 and %q", directive, err, cause)
		}
	}
	_, err := prepare(nil, "#BSUB -n 2\njsrun ./a\n")
	if err == nil || !strings.HasPrefix(err.Error(), "STDIN:2:1: jsrun") {
		t.Errorf("a script that calls jsrun: got %v", err)
	}
}

func FuzzScript(f *testing.F) {
	f.Add("#BSUB -J a[1-4]%2 -n 2,4 -o %J/ -M 1e3 -gpu num=1/task -m 'n[1:2] ~fast' -b 1:2:3\ntrue")
	f.Add("#BSUB -R \"select[!(a||hname=='n1')&&mem>1] rusage[mem=1G/job:tape=1] span[ptile=2] affinity[core(2)*2]\"\n")
	f.Add("# BSUB -I -env 'all,~A,B=1' -w \"done(p*)&&exit(6[1],>=2)&&numdone(6,*)\" \\\n -W 1:5 -wa USR1\n#!/bin/sh")
	f.Fuzz(func(t *testing.T, script string) {
		for _, server := range []submit.Server{nil, cluster("")} {
			s, err := prepare(server, script)
			if _, isRefusal := errors.AsType[*submit.Error](err); err != nil && !isRefusal {
				t.Errorf("the error %v is no refusal", err)
			}
			if err != nil {
				continue
			}
			for _, setting := range s.Submission.Settings {
				if setting.Name == pbs.AttrDepend {
					if err := (pbs.DependReader{}).Add(new(pbs.Depends), string(setting.Value)); err != nil {
						t.Errorf("the server could not read %s: %v", setting.Value, err)
					}
				}
			}
		}
	})
}
