// Flood submits jobs through the API from many clients at once, and prints the seconds that this took.
// It is a program of its own so that it can run as an ordinary user.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func main() {
	clients := flag.Int("clients", 64, "the connections, each with one request at a time")
	jobs := flag.Int64("jobs", 1000, "the jobs to submit")
	held := flag.Bool("held", false, "hold the jobs")
	varied := flag.Bool("varied", false, "make each job differ from all others")
	flag.Parse()

	newJob := sameJob
	if *varied {
		newJob = variedJob
	}
	var taken atomic.Int64
	var working sync.WaitGroup
	began := time.Now()
	for range *clients {
		working.Go(func() {
			server := client.FromEnvironment()
			defer server.Close()
			for taken.Add(1) <= *jobs {
				job := newJob()
				job.Key = rand.Text()
				if *held {
					job.Settings = append(job.Settings, api.Setting{Name: pbs.AttrHoldTypes, Value: "u"})
				}
				if _, err := server.Submit(context.Background(), &job); err != nil {
					log.Fatal(err)
				}
			}
		})
	}
	working.Wait()
	fmt.Println(time.Since(began).Seconds())
}
