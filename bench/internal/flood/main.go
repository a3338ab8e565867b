// Flood submits jobs through the API from many clients at once, and prints the seconds that this took.
// It is a program of its own so that it can run as an ordinary user.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"os"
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
	flag.Parse()

	job := likeQsub(*held)
	var taken atomic.Int64
	var working sync.WaitGroup
	began := time.Now()
	for range *clients {
		working.Go(func() {
			server, job := client.FromEnvironment(), job
			defer server.Close()
			for taken.Add(1) <= *jobs {
				job.Key = rand.Text()
				if _, err := server.Submit(context.Background(), &job); err != nil {
					log.Fatal(err)
				}
			}
		})
	}
	working.Wait()
	fmt.Println(time.Since(began).Seconds())
}

// likeQsub returns a short job with the variables that qsub sends.
func likeQsub(held bool) api.Submission {
	job := api.Submission{
		Script:      "#!/bin/bash\ntrue\n",
		Settings:    []api.Setting{{Name: pbs.AttrJobName, Value: "true.sh"}},
		Environment: []api.Text{api.Text("PBS_O_WORKDIR=" + os.Getenv("PWD"))},
	}
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "SHELL", "LANG", "TZ"} {
		job.Environment = append(job.Environment, api.Text("PBS_O_"+name+"="+os.Getenv(name)))
	}
	if held {
		job.Settings = append(job.Settings, api.Setting{Name: pbs.AttrHoldTypes, Value: "u"})
	}
	return job
}
