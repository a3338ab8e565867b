package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// ofManyJobs returns a database of several commits and levels.
func ofManyJobs(t *testing.T) string {
	var changes []*Change
	for batch := range int64(3) {
		change := &Change{
			NextJob: new(10 * (batch + 1)), Jobs: map[pbs.ID]*pbs.Job{}, Payloads: map[int64]*backends.Payload{},
		}
		for seq := 10 * batch; seq < 10*(batch+1); seq++ {
			job := fullJob()
			job.ID.Seq = seq
			change.Jobs[job.ID], change.Payloads[seq] = job, &backends.Payload{Script: strings.Repeat("echo\n", int(seq)*10)}
		}
		changes = append(changes, change)
	}
	return written(t, changes...)
}

type content struct {
	Jobs    []*pbs.Job
	Scripts []string
	Next    int64
}

// contentOf fails the test if damage shows only after Open, when the server would already be writing.
func contentOf(t *testing.T, path string) (c content, err error) {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		return c, err
	}
	defer s.Close()
	_, c.Next, err = s.Load(func(job *pbs.Job) { c.Jobs = append(c.Jobs, job) })
	must(t, err)
	for _, job := range c.Jobs {
		payload, err := s.Payload(job.ID.Seq)
		must(t, err)
		c.Scripts = append(c.Scripts, payload.Script)
	}
	return c, nil
}

func TestDamageIsRefusedUnlessItMissesAllContent(t *testing.T) {
	path, page := ofManyJobs(t), os.Getpagesize()
	want, err := contentOf(t, path)
	must(t, err)
	sound := imageOf(t, path)
	sound = sound[:(len(bytes.TrimRight(sound, "\x00"))/page+2)*page]
	random := rand.New(rand.NewPCG(1, 1))
	try := func(what string, harmed []byte) {
		path := saved(t, harmed)
		got, err := contentOf(t, path)
		if err == nil {
			equal(t, "the content after "+what, want, got)
			return
		}
		if !strings.HasPrefix(err.Error(), path+" is damaged") {
			t.Errorf("after %s: %v", what, err)
		}
		equal(t, "whether the file is as it was after "+what, true, bytes.Equal(harmed, imageOf(t, path)))
	}
	for start := 0; start < len(sound); start += page {
		try(fmt.Sprint("a cut at ", start), sound[:start])
		zeroed := bytes.Clone(sound)
		clear(zeroed[start : start+page])
		try(fmt.Sprint("zeros at ", start), zeroed)
		// The start of a page has its kind, its number of rows and where they lie.
		for _, at := range []int{8, 10, 16 + random.IntN(64), random.IntN(page)} {
			flipped, bit := bytes.Clone(sound), random.IntN(8)
			flipped[start+at] ^= 1 << bit
			try(fmt.Sprintf("a flip of bit %d at %d", bit, start+at), flipped)
		}
		// In an inner page, these are the high bytes of the first keys' lengths. Such a key runs past the file's end.
		for _, at := range []int{23, 39, 55} {
			lengthened := bytes.Clone(sound)
			lengthened[start+at] ^= 4
			try(fmt.Sprint("a longer key at ", start+at), lengthened)
		}
	}
}
