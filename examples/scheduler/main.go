// Scheduler is a small external scheduler to start your own from. It runs the shortest jobs first, on the emptiest
// nodes, and needs only Go's standard library. It is for a cluster of native nodes. Run it as an operator:
//
//	qmgr -c 'set server scheduling = False'
//	go run ./examples/scheduler /var/lib/pbsgate/server.sock
//
// It keeps no state. Any event makes it list the jobs and nodes again, so a missed event or a restart of the server
// needs no special care.
package main

import (
	"fmt"
	"log"
	"os"
	"sync"
	"time"
)

const (
	// pollInterval catches what makes no event, such as a change to the cores that a job asks for.
	pollInterval = 5 * time.Second
	redialPause  = 500 * time.Millisecond
	// inFlight placements at a time share the server's writes to disk.
	inFlight = 32
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: scheduler SOCKET\nSOCKET is server.sock in the cluster's state folder.")
		os.Exit(2)
	}
	s, changed := dial(os.Args[1]), make(chan struct{}, 1)
	go func() {
		for {
			log.Printf("no events, trying again: %v", s.follow(changed))
			time.Sleep(redialPause)
		}
	}()
	for {
		select {
		case <-changed:
		case <-time.After(pollInterval):
		}
		if err := pass(s); err != nil {
			log.Print(err)
		}
	}
}

func pass(s server) error {
	jobs, err := s.queuedJobs()
	if err != nil {
		return err
	}
	for len(jobs) > 0 {
		nodes, err := s.freeNodes()
		if err != nil {
			return err
		}
		// The jobs that are left get the room of any that the server refuses.
		var placements []placement
		placements, jobs = plan(jobs, nodes, inFlight)
		if len(placements) == 0 {
			break
		}
		var placing sync.WaitGroup
		for _, p := range placements {
			placing.Go(func() { start(s, p) })
		}
		placing.Wait()
	}
	return nil
}

// start leaves the choice of nodes to the server if ours will not do, since the plan knows only of cores. The server
// checks all else, and a job that it refuses stays queued.
func start(s server, p placement) {
	err := s.run(p.job, p.hosts)
	if err != nil {
		p.hosts, err = "", s.run(p.job, "")
	}
	if err != nil {
		log.Printf("%s waits: %v", p.job, err)
		return
	}
	log.Printf("started %s %s", p.job, p.hosts)
}
