// Simnodes plays many node daemons for `make bench`. Each joins the server as a host of its own, and keeps both of a
// real daemon's TLS links, but runs nothing. It must run as the server's owner.
//
// It prints a line when all have connected, and fails as soon as a link breaks or a node is asked to run a script.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/rs/zerolog"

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

	names := make(chan string)
	var joining sync.WaitGroup
	for range joiningAtOnce {
		joining.Go(func() {
			owner := client.FromEnvironment()
			defer owner.Close()
			for name := range names {
				host, err := join(owner, name, home.Dir(filepath.Join(*dir, name)))
				if err == nil {
					err = connect(host, name)
				}
				if err != nil {
					log.Fatalf("%s: %v", name, err)
				}
			}
		})
	}
	for i := range *nodes {
		names <- fmt.Sprintf("sim%04d", i)
	}
	close(names)
	joining.Wait()
	fmt.Println("connected")
	select {}
}

func join(owner *client.Client, name string, dir home.Dir) (*agent.Agent, error) {
	invitation, err := owner.Invite(context.Background(), api.Invite{Name: name, Role: api.NodeHost, Seconds: 600})
	if err != nil {
		return nil, err
	}
	membership, err := agent.Join(context.Background(), dir, invitation.Token)
	if err != nil {
		return nil, err
	}
	return agent.New(dir, membership, zerolog.Nop())
}

func connect(host *agent.Agent, name string) error {
	conn, err := host.Dial(context.Background(), api.HostLinkPath)
	if err != nil {
		return err
	}
	copies, err := yamux.Client(conn, nil)
	if err != nil {
		return err
	}
	conn, err = host.Dial(context.Background(), api.NodeLinkPath(name))
	if err != nil {
		return err
	}
	session, err := link.Multiplex(conn, false)
	if err != nil {
		return err
	}
	control, err := session.Open()
	if err != nil {
		return err
	}
	facts := link.Facts{Joined: true, Memory: 64 << 30, FreeMemory: 60 << 30}
	if err := codec.NewEncoder(control).Encode(link.Hello{Version: link.Current, Facts: facts}); err != nil {
		return err
	}
	go func() {
		var m link.ToNode
		if err := codec.NewDecoder(control).Decode(&m); err != nil {
			log.Fatalf("%s lost its link: %v", name, err)
		}
		log.Fatalf("%s got an order for job %d, which it cannot obey", name, m.Key.Job)
	}()
	go func() {
		for sender := link.NewSender[link.FromNode](control, link.Current); ; {
			select {
			case <-copies.CloseChan():
				log.Fatalf("%s lost its link for copies", name)
			case <-time.After(factsInterval):
				sender.Send(link.FromNode{Facts: &facts})
			}
		}
	}()
	return nil
}
