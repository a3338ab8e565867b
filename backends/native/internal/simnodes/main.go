// Simnodes plays many node daemons for `make bench`. Each joins the server as a host of its own, and keeps both of a
// real daemon's TLS links, and joins jobs as a sister, but runs nothing. It must run as the server's owner.
//
// It prints a line when all have connected, and fails as soon as a link breaks or a node is asked to run a script.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/agent"
)

const (
	joiningAtOnce = 64
	factsInterval = 30 * time.Second
)

func main() {
	nodes := flag.Int("nodes", 100, "the number of nodes")
	dir := flag.String("dir", ".", "the folder for the nodes' keys")
	flag.Parse()

	var joining sync.WaitGroup
	for first := range joiningAtOnce {
		joining.Go(func() {
			owner := client.FromEnvironment()
			defer owner.Close()
			for i := first; i < *nodes; i += joiningAtOnce {
				name := fmt.Sprintf("sim%04d", i)
				connect(join(owner, name, home.Dir(filepath.Join(*dir, name))), name)
			}
		})
	}
	joining.Wait()
	fmt.Println("connected")
	select {}
}

// must ends the program at the first failure, which spoils the benchmark.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatalf("a simulated node cannot connect: %v", err)
	}
	return value
}

func join(owner *client.Client, name string, dir home.Dir) *agent.Agent {
	invitation := must(owner.Invite(context.Background(), api.Invite{Name: name, Role: api.NodeHost, Seconds: 600}))
	membership := must(agent.Join(context.Background(), dir, invitation.Token, ""))
	return must(agent.New(dir, membership, zerolog.Nop()))
}

func connect(host *agent.Agent, name string) {
	copies := must(yamux.Client(must(host.Dial(context.Background(), api.HostLinkPath)), nil))
	session := must(link.Multiplex(must(host.Dial(context.Background(), api.NodeLinkPath(name))), false))
	control := must(session.Open())
	facts := link.Facts{Joined: true, Memory: 64 << 30, FreeMemory: 60 << 30}
	must(control.Write(must(codec.Marshal(link.Hello{Version: link.Current, Facts: facts}))))
	sender := link.NewSender[link.FromNode](control, link.Current)
	go obey(name, control, sender)
	go acknowledge(copies)
	go func() {
		for {
			select {
			case <-copies.CloseChan():
				log.Fatalf("%s lost its link for copies", name)
			case <-time.After(factsInterval):
				sender.Send(link.FromNode{Facts: &facts})
			}
		}
	}()
}

// acknowledge answers the orders that every host gets. A stream that is left unanswered would end the link.
func acknowledge(copies *yamux.Session) {
	for {
		stream, err := copies.Accept()
		if err != nil {
			return
		}
		_ = stream.Close() // A broken link is reported by the node's other goroutine.
	}
}

func obey(name string, control io.Reader, sender *link.Sender[link.FromNode]) {
	for decoder := codec.NewDecoder(control); ; {
		var m link.ToNode
		switch err := decoder.Decode(&m); {
		case err != nil:
			log.Fatalf("%s lost its link: %v", name, err)
		case m.Start != nil && m.Start.Sister:
			sender.Send(link.FromNode{Report: &link.Report{Key: m.Key, Phase: backends.Running}})
		case m.Order != nil && m.Order.Kill:
			sender.Send(link.FromNode{Report: &link.Report{Key: m.Key, Phase: backends.Ended}})
		case !m.Forget:
			log.Fatalf("%s got an order for job %d, which it cannot obey", name, m.Key.Job)
		}
	}
}
