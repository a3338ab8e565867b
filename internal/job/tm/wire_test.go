package tm

import (
	"bytes"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// No request is larger than what was sent, and each that starts no process gets a reply for its own event.
func FuzzRequests(f *testing.F) {
	for _, body := range []string{
		"3+100+1+1", "3+101+2+1+0", "3+102+2+1+3+3+2sh+2-c+6exit 4+3A=1+0", "3+103+7+1+22+102+15", "3+104+3+1-1+8",
		"3+106+4+1+3key+5value+5+2+11+1c3+107+5+1+0+1+3key", "3+102+2+1+0210+4294967295",
	} {
		f.Add([]byte("+5+2+11+1c" + body))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		j := &job{slots: make([]task.Slot, 2), tasks: []*jobTask{{id: scriptTask}}, published: map[topic]string{}}
		for in := dis.NewReader(bytes.NewReader(stream)); in.Begin(maxRequestBytes) == nil; {
			h, headerErr := readHeader(in)
			r, err := readBody(in, h)
			if headerErr != nil || err != nil {
				return
			}
			if len(r.argv)+len(r.environment)+len(r.value) > len(stream) {
				t.Fatalf("read %+v", r)
			}
			if r.command == commandSpawn || r.command == commandResources {
				continue
			}
			reply, refusal := j.answer(r).reply(), r.refused(0)
			if !bytes.HasPrefix(reply, r.granted()) && !bytes.HasPrefix(reply, refusal[:len(refusal)-len("+0")]) {
				t.Fatalf("the reply to %+v is %q", r, reply)
			}
		}
	})
}
