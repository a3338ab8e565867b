package output

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// awaitHidden is sh that waits until a whole line of the job's output has reached its hidden file.
const awaitHidden = `until [ "$(find . -name '.*.OU' -exec cat {} + | wc -l)" -gt 0 ]; do sleep 0.05; done; `

// places each run in a folder of their own. Without options, both streams go to "out", and look is "cat out".
var places = []struct{ name, before, script, options, look, want string }{
	{name: "the file is hidden until it is whole", options: "-o out -e err",
		script: "echo first; " + awaitHidden + "cat .*.OU >seen; ls >>seen; echo last",
		look:   "cat seen out err; stat -c %a out err", want: "first\nseen\nfirst\nlast\n600\n600"},
	{name: "an older file is replaced", before: "seq 99 >out", options: "-j oe -o out -W umask=022",
		script: "echo new", look: "cat out; stat -c %a out", want: "new\n644"},
	{name: "a link stays a link", before: "mkdir far; seq 9 >far/real; ln -s far/real out",
		script: "echo new", look: "cat far/real; readlink out", want: "new\nfar/real"},
	{name: "a file with two names keeps both", before: "seq 9 >out; ln out twin",
		script: "echo new", look: "cat twin", want: "new"},
	{name: "a name is text", options: `-j oe -o "it's a \` + "`id\\`" + `; -x"`,
		script: "echo text", look: "ls; cat it*", want: "it's a `id`; -x\ntext"},
	{name: "the job makes the folder", options: "-j oe -o a/b/out",
		script: "echo one; " + awaitHidden + "mkdir -p a/b; echo two", look: "cat a/b/out", want: "one\ntwo"},
	{name: "the job makes the folder anew", before: "mkdir d", options: "-j oe -o d/out",
		script: "echo one; " + awaitHidden + "rm -r d; mkdir d; echo two", look: "cat d/out", want: "one\ntwo"},
	{name: "the job removes the folder", before: "mkdir d", options: "-j oe -o d/out",
		script: "echo one; " + awaitHidden + "rm -r d; echo two", look: "cat d/out", want: "one\ntwo"},
	{name: "the job removes the folder first", before: "mkdir d", options: "-j oe -o d/out",
		script: "rmdir d; echo one", look: "cat d/out", want: "one"},
	{name: "the job moves the folder", before: "mkdir d", options: "-j oe -o d/out",
		script: "echo one; " + awaitHidden + "mv d old; echo two", look: "cat d/out", want: "one\ntwo"},
	{name: "the job copies its folder away and back", want: "one\ntwo\nthree",
		script: "echo one; " + awaitHidden + `cp -a . "$TMPDIR"; echo two
until grep -q two .*.OU; do sleep 0.05; done; cp -a "$TMPDIR"/. .; echo three`},
	{name: "reopening a stream cuts nothing",
		script: "echo one; echo two >/dev/stdout; echo three >/dev/stderr", want: "one\ntwo\nthree"},
	{name: "any bytes pass", script: "printf '\\0\\377'; seq 2000000",
		look: "{ printf '\\0\\377'; seq 2000000; } | cmp - out && echo same", want: "same"},
	{name: "a process that has escaped does not hold the job", want: "text",
		script: "env -i setsid sh -c 'touch up; exec sleep 300' & until [ -e up ]; do sleep 0.05; done; echo text"},
	{name: "a success removes what -R names", options: "-R e -o out -e err",
		script: "echo out; echo err >&2", look: "ls", want: "out"},
	{name: "a failure keeps what -R names", options: "-R oe -o out -e err",
		script: "echo out; exit 3", look: "ls", want: "err\nout"},
}

func checkPlaces(t *testing.T, o testbed.Options) {
	s := start(t, o)
	ids := make([]string, len(places))
	for i, tt := range places {
		s.Must(fmt.Sprintf("mkdir case%d; cd case%[1]d; %s", i, tt.before))
		ids[i] = s.submitIn(fmt.Sprint("case", i), tt.script, cmp.Or(tt.options, "-j oe -o out"))
	}
	for i, tt := range places {
		s.Await("C", ids[i])
		s.Equal(tt.name, tt.want, s.Must(fmt.Sprintf("cd case%d; %s 2>&1; true", i, cmp.Or(tt.look, "cat out"))))
		s.Equal(tt.name+": what is said", "", s.Attr(ids[i], "sched_hint"))
	}
	s.Equal("the hidden files that are left", "", s.Must("find case* -name '.*'"))
}
