package output

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// awaitHidden is sh that waits until the job's output has reached its hidden file.
const awaitHidden = `until [ -n "$(find . -name '.*.OU' -size +0)" ]; do sleep 0.05; done; `

var places = []struct{ name, before, script, options, look, want string }{
	{
		name:    "the file is hidden until it is whole",
		script:  "echo first; " + awaitHidden + "cat .*.OU >seen; ls >>seen; echo last",
		options: "-o out -e err",
		look:    "cat seen out err; stat -c %a out err",
		want:    "first\nseen\nfirst\nlast\n600\n600",
	},
	{
		name:    "an older file is replaced",
		before:  "seq 99 >out",
		script:  "echo new",
		options: "-j oe -o out -W umask=022",
		look:    "cat out; stat -c %a out",
		want:    "new\n644",
	},
	{
		name:    "a link stays a link",
		before:  "mkdir far; seq 9 >far/real; ln -s far/real out",
		script:  "echo new",
		options: "-j oe -o out",
		look:    "cat far/real; readlink out",
		want:    "new\nfar/real",
	},
	{
		name:    "a file with two names keeps both",
		before:  "seq 9 >out; ln out twin",
		script:  "echo new",
		options: "-j oe -o out",
		look:    "cat twin",
		want:    "new",
	},
	{
		name:    "a folder gets the default name",
		before:  "mkdir logs",
		script:  "echo text",
		options: "-N job -j oe -o logs",
		look:    "cat logs/job.o*",
		want:    "text",
	},
	{
		name:    "a name is text",
		script:  "echo text",
		options: `-j oe -o "it's a \` + "`id\\`" + `; -x"`,
		look:    "ls; cat it*",
		want:    "it's a `id`; -x\ntext",
	},
	{
		name:    "the job makes the folder",
		script:  "echo one; " + awaitHidden + "mkdir -p a/b; echo two",
		options: "-j oe -o a/b/out",
		look:    "cat a/b/out",
		want:    "one\ntwo",
	},
	{
		name:    "the job makes the folder anew",
		before:  "mkdir d",
		script:  "echo one; " + awaitHidden + "rm -r d; mkdir d; echo two",
		options: "-j oe -o d/out",
		look:    "cat d/out",
		want:    "one\ntwo",
	},
	{
		name:    "the job removes the folder",
		before:  "mkdir d",
		script:  "echo one; " + awaitHidden + "rm -r d; echo two",
		options: "-j oe -o d/out",
		look:    "cat d/out",
		want:    "one\ntwo",
	},
	{
		name:    "the job removes the folder first",
		before:  "mkdir d",
		script:  "rmdir d; echo one",
		options: "-j oe -o d/out",
		look:    "cat d/out",
		want:    "one",
	},
	{
		name:    "the job moves the folder",
		before:  "mkdir d",
		script:  "echo one; " + awaitHidden + "mv d old; echo two",
		options: "-j oe -o d/out",
		look:    "cat d/out",
		want:    "one\ntwo",
	},
	{
		name:    "the job copies its folder away and back",
		options: "-j oe -o out",
		look:    "cat out",
		want:    "one\ntwo\nthree",
		script:  "echo one; " + awaitHidden + `cp -a . "$TMPDIR"; echo two; until grep -q two .*.OU; do sleep 0.05; done; cp -a "$TMPDIR"/. .; echo three`,
	},
	{
		name:    "reopening a stream cuts nothing",
		script:  "echo one; echo two >/dev/stdout; echo three >/dev/stderr",
		options: "-j oe -o out",
		look:    "cat out",
		want:    "one\ntwo\nthree",
	},
	{
		name:    "any bytes pass",
		script:  "printf '\\0\\377'; seq 2000000",
		options: "-j oe -o out",
		look:    "{ printf '\\0\\377'; seq 2000000; } | cmp - out && echo same",
		want:    "same",
	},
	{
		name: "a process that has escaped does not hold the job", options: "-j oe -o out", look: "cat out", want: "text",
		script: "env -i setsid sh -c 'touch up; exec sleep 300' & until [ -e up ]; do sleep 0.05; done; echo text",
	},
	{
		name:    "a success removes what -R names",
		script:  "echo out; echo err >&2",
		options: "-R e -o out -e err",
		look:    "ls",
		want:    "out",
	},
	{
		name:    "a failure keeps what -R names",
		script:  "echo out; exit 3",
		options: "-R oe -o out -e err",
		look:    "ls",
		want:    "err\nout",
	},
}

func checkPlaces(s site) {
	ids := make([]string, len(places))
	for i, tt := range places {
		s.Must(fmt.Sprintf("mkdir case%d; cd case%[1]d; %s", i, tt.before))
		ids[i] = s.submitIn(fmt.Sprint("case", i), tt.script, tt.options)
	}
	for i, tt := range places {
		s.Await("C", ids[i])
		s.Equal(tt.name, tt.want, s.Must(fmt.Sprintf("cd case%d; %s 2>&1; true", i, tt.look)))
		s.Equal(tt.name+": what is said", "", s.Attr(ids[i], "sched_hint"))
	}
	s.Equal("the hidden files that are left", "", s.Must("find case* -name '.*'"))
}

func TestOutputFindsItsPlace(t *testing.T) { checkPlaces(start(t, testbed.Options{})) }

func TestOutputFindsItsPlaceOnSlurm(t *testing.T) {
	checkPlaces(start(t, testbed.Options{Slurm: true}))
}
