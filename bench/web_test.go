//go:build browser

package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/internal/testbed/browser"
)

var webJobs = flag.Int("web-jobs", 100_000, "the waiting jobs of Web, which also goes by -nodes")

func medianSeconds(measure func() float64) float64 {
	took := make([]float64, 5)
	for i := range took {
		took[i] = measure()
	}
	slices.Sort(took)
	return took[len(took)/2]
}

func BenchmarkWeb(b *testing.B) {
	// The simulated nodes run nothing, so the jobs wait in line for two real ones that are offline.
	q := newBacklog(b, testbed.Options{})
	q.Qmgr("set queue batch hostlist = \"n1,n2\"")
	q.install("backends/native/internal/simnodes")
	q.simulate(*nodeCount)
	q.fill(*webJobs)
	web := q.StartWeb(q.User, "exec pbsgate web")

	heading("The page with %d jobs and %d nodes, median of 5", *webJobs, *nodeCount+2)
	for _, request := range [][2]string{
		{"nodes_and_queues_s", "v1/overview"},
		{"page_of_jobs_s", "v1/listing?descending=true"},
		{"searched_and_sorted_s", "v1/listing?search=true+batch&sort=cores&offset=5000"},
		{"why_a_job_waits_s", fmt.Sprintf("v1/jobs/%d/outlook", *webJobs/2)},
	} {
		show(request[0], medianSeconds(func() float64 { return seconds(func() { download(b, web.Path(request[1])) }) }))
	}
	if _, err := browser.Find(); err != nil {
		fmt.Println("  The first view is not measured without Chromium:", err)
		return
	}
	show("first_view_s", medianSeconds(func() float64 { return firstView(b, web) }), atMost(1, ""))
}

func download(b *testing.B, url string) {
	reply, err := http.Get(url)
	testbed.Check(b, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v %s", reply.Status, err, body)
	}
}

// firstView returns the time from asking for the page until every part of it has been painted, in a browser that has
// nothing cached.
func firstView(b *testing.B, web *testbed.Web) float64 {
	const painted = `nodes => new Promise(done => {
		const look = () => {
			const whole = document.querySelectorAll("#backend-native a").length === nodes &&
				document.querySelector("#own-jobs td") && !document.querySelector(".loading, .problem");
			requestAnimationFrame(whole ? () => setTimeout(() => done(performance.now())) : look);
		};
		look();
	})`
	tab := browser.Start(b)
	defer tab.Close()
	tab.Open(web.URL)
	millis, err := strconv.ParseFloat(tab.Await("the first view", painted, *nodeCount+2), 64)
	testbed.Check(b, err)
	return millis / 1000
}
