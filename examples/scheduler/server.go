package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// server speaks the API of docs/api.md.
type server struct{ client *http.Client }

func dial(socket string) server {
	return server{&http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: inFlight,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}}
}

type refusal struct{ Message string }

func (s server) open(method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequest(method, "http://pbsgate/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, bytes.TrimSpace(text))
	}
	return response.Body, nil
}

func (s server) call(method, path string, body []byte, answer any) error {
	stream, err := s.open(method, path, body)
	if err != nil {
		return err
	}
	defer stream.Close()
	return json.NewDecoder(stream).Decode(answer)
}

// follow signals each event until the stream breaks. The first is "ready", after which no change is missed.
func (s server) follow(changed chan<- struct{}) error {
	stream, err := s.open(http.MethodGet, "events", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "event:") {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
	return cmp.Or(lines.Err(), io.EOF)
}

// attributes are those of qstat -f or pbsnodes. A value that is not UTF-8 comes as an object, and reads as empty.
type attributes []struct {
	Name  string
	Value json.RawMessage
}

func (list attributes) text(name string) (value string) {
	for _, a := range list {
		if a.Name == name {
			_ = json.Unmarshal(a.Value, &value)
		}
	}
	return value
}

func (list attributes) number(name string) int {
	n, _ := strconv.Atoi(list.text(name))
	return n
}

// queuedJobs lists the jobs and array elements that are neither held nor deferred.
func (s server) queuedJobs() ([]job, error) {
	var answer struct {
		Jobs []struct {
			ID, State  string
			Attributes attributes
		}
	}
	err := s.call(http.MethodGet, "jobs?elements=true&attribute=processors&attribute=Resource_List", nil, &answer)
	var jobs []job
	for _, j := range answer.Jobs {
		if a := j.Attributes; j.State == "Q" {
			next := job{id: j.ID, walltime: walltime(a.text("Resource_List.walltime")), cores: a.number("processors")}
			if a.text("Resource_List.nodes") != "" && a.text("Resource_List.procs") == "" {
				next.nodes = a.number("Resource_List.nodect")
			}
			jobs = append(jobs, next)
		}
	}
	return jobs, err
}

func walltime(text string) time.Duration {
	var hours, minutes, seconds time.Duration
	if _, err := fmt.Sscanf(text, "%d:%d:%d", &hours, &minutes, &seconds); err != nil {
		return math.MaxInt64
	}
	return hours*time.Hour + minutes*time.Minute + seconds*time.Second
}

// freeNodes lists the native nodes that are in service and not full.
func (s server) freeNodes() ([]node, error) {
	var answer struct {
		Objects []struct {
			Name       string
			Attributes attributes
		}
	}
	err := s.call(http.MethodGet, "config/node", nil, &answer)
	var nodes []node
	for _, n := range answer.Objects {
		if a := n.Attributes; a.text("state") == "free" && a.text("backend") == "" {
			nodes = append(nodes, node{n.Name, a.number("np") - busyCores(a.text("jobs"))})
		}
	}
	return nodes, err
}

// busyCores reads a node's jobs, such as "0-2,5/7.head,3/8.head".
func busyCores(jobs string) (count int) {
	for entry := range strings.SplitSeq(jobs, ",") {
		var first, last int
		if numbers, _ := fmt.Sscanf(entry, "%d-%d", &first, &last); numbers == 2 {
			count += last - first + 1
		} else {
			count += numbers
		}
	}
	return count
}

// run is qrun -H. It returns once the job has started.
func (s server) run(id, hosts string) error {
	body, err := json.Marshal(struct {
		Jobs  []string `json:"jobs"`
		Hosts string   `json:"hosts,omitempty"`
	}{[]string{id}, hosts})
	if err != nil {
		return err
	}
	var answer struct{ Results []struct{ Error *refusal } }
	if err := s.call(http.MethodPost, "actions/run", body, &answer); err != nil {
		return err
	}
	for _, result := range answer.Results {
		if result.Error != nil {
			return errors.New(result.Error.Message)
		}
	}
	return nil
}
