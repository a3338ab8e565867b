package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	submit   = "POST /v1/jobs"
	plainJob = `{"script":"true"}`
)

func jobWith(name, value string) string {
	return fmt.Sprintf(`{"script":"true","settings":[{"name":%q,"value":%q}]}`, name, value)
}

func repeated(value string, count int) string { return strings.Repeat(value+",", count-1) + value }

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	s := newSite(t)
	array := s.Submit("true", "-t", "1-1000000")
	before := s.peakMiB()
	s.expect(s.connect(s.State, 1)[0].begin(submit, 1<<40), http.StatusBadRequest, "at most 41943040 bytes")
	for _, tt := range []struct{ route, body, cause string }{
		{submit, `{"script":"true","environment":["A=` + strings.Repeat("x", pbs.MaxEnvironmentBytes+1) + `"]}`,
			"variables and arguments may have at most"},
		{submit, `{"settings":[` + repeated("{}", 10_000_000) + `]}`, "at most 100000 values"},
		{submit, `{"script":` + strings.Repeat("[", 1<<20), "exceeded max depth"},
		{submit, `{"` + strings.Repeat("x", 1<<20) + `":1}`, "unknown field"},
		{submit, plainJob + plainJob, "something follows"},
		{submit, `{"script":"true","findings":[{"reason":"` + strings.Repeat("x", 2<<20) + `"}]}`,
			"settings and findings may have at most"},
		{submit, jobWith("Job_Name", strings.Repeat("x", pbs.MaxNameBytes+1)), "1 to 236 bytes"},
		{submit, jobWith("Account_Name", strings.Repeat("x", pbs.MaxValueBytes+1)), "at most 65536 bytes"},
		{submit, jobWith("Resource_List.other", strings.Repeat("x", pbs.MaxValueBytes+1)), "at most 65536 bytes"},
		{submit, jobWith("job_array_request", "0-1000000"), "at most 1000000 elements"},
		{submit, jobWith("job_array_request", "0-2000000000"), "at most 1000000 elements"},
		{submit, jobWith("Resource_List.nodes", "2000000000:ppn=2000000000"), "nodes"},
		{submit, jobWith("Resource_List.nodes", "16000000"), "exceeds"},
		{submit, jobWith("Resource_List.select", "16000000:ncpus=1"), "exceeds"},
		{submit, jobWith("Resource_List.nodes", "4000000000:ppn=4000000000"), "nodes"},
		{"POST /v1/actions/delete", `{"jobs":[` + repeated(`"1"`, 1_000_000) + `]}`, "at most 200000 values"},
		{"POST /v1/actions/hold", `{"jobs":[` + repeated(`"`+array+`"`, 1000) + `]}`, "the same array"},
		{"POST /v1/actions/hold", `{"range":"1-5","jobs":[` + repeated(`"1"`, 1000) + `]}`, "at most 20 arrays"},
		{"POST /v1/actions/hold", `{"range":"1-999999","jobs":["` + array + `"]}`, "at most 200000 elements"},
		{"POST /v1/config", `{"name":"` + strings.Repeat("x", 9<<20) + `"}`, "at most 8388608 bytes"},
	} {
		_, answer := s.connect(s.State, 1)[0].send(tt.route, tt.body).answer()
		if !strings.Contains(answer, tt.cause) || len(answer) > 2000 {
			t.Errorf("%s %.60s: got %d bytes, %.300s; want %q", tt.route, tt.body, len(answer), answer, tt.cause)
		}
	}
	s.Refused(s.Run("yes true | qsub"), "16")
	s.expectGrowth(before, 64)
	s.Equal("the jobs", array, s.Must("qstat | awk 'NR > 2 {print $1}'"))
}

func TestEndlessBodiesAreReadOneAtATime(t *testing.T) {
	s := newSite(t)
	before, piece := s.peakMiB(), strings.Repeat("x", 1<<20)
	clients := s.connect(s.State, 8)
	var sending sync.WaitGroup
	for _, c := range clients {
		sending.Go(func() {
			fmt.Fprint(c, submit+" HTTP/1.1\r\nHost: pbsgate\r\nTransfer-Encoding: chunked\r\n\r\n")
			body := httputil.NewChunkedWriter(c)
			for _, err := io.WriteString(body, `{"script":"`); err == nil; {
				_, err = io.WriteString(body, piece)
			}
		})
	}
	sending.Wait()
	for _, c := range clients {
		s.expect(c, http.StatusBadRequest, "at most 41943040 bytes")
	}
	// Read side by side, they would take 800 MiB.
	s.expectGrowth(before, 400)
}

func TestTheLargestScriptIsTakenAndNoLarger(t *testing.T) {
	s := newSite(t)
	for extra, status := range []int{http.StatusOK, http.StatusBadRequest} {
		s.expect(s.connect(s.State, 1)[0].send(submit, `{"script":"`+strings.Repeat("#", 16<<20+extra)+`"}`), status, "")
	}
}

func TestAHugeListIsNotHeldInMemory(t *testing.T) {
	s := newSite(t)
	s.Must("for i in $(seq 20); do echo true | qsub -t 1-1000000; done")
	before := s.peakMiB()
	c := s.connect(s.State, 1)[0].send("GET /v1/jobs?elements=true&attribute=all", "")
	_, err := io.CopyN(io.Discard, c.reader, 16<<20)
	s.Check(err)
	s.expectGrowth(before, 96)
}
