package group

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

const (
	inspectionTime = 5 * time.Second
	// maxSkew is how far clocks may differ before a change of leader visibly moves jobs' times and limits.
	maxSkew = 5 * time.Second
	// maxCompared is more than any key or bundle of certificates has.
	maxCompared = 4 << 20
)

// Need is a path that each server must have as the leader has it, since any of them may come to lead.
type Need struct {
	Path string `cbor:"1,keyasint"`
	// Compared is set if the content must be the same too.
	Compared bool `cbor:"2,keyasint,omitempty"`
	// Use says what names the path.
	Use string `cbor:"-"`
}

// report is a server's answer to a list of needs.
type report struct {
	// Clock is in milliseconds since the epoch.
	Clock int64 `cbor:"1,keyasint"`
	// Offset is that of its time zone, in seconds.
	Offset int        `cbor:"2,keyasint"`
	Paths  []pathSeen `cbor:"3,keyasint"`
}

type pathSeen struct {
	Failure string `cbor:"1,keyasint,omitempty"`
	Digest  []byte `cbor:"2,keyasint,omitempty"`
}

func lookAt(needs []Need) report {
	var r report
	for _, need := range needs {
		digest, err := digestOf(need)
		seen := pathSeen{Digest: digest}
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			seen.Failure = cause.Err.Error()
		}
		r.Paths = append(r.Paths, seen)
	}
	now := time.Now()
	_, r.Offset = now.Zone()
	r.Clock = now.UnixMilli()
	return r
}

func digestOf(need Need) ([]byte, error) {
	if !need.Compared {
		_, err := os.Stat(need.Path)
		return nil, err
	}
	file, err := os.OpenFile(need.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, io.LimitReader(file, maxCompared))
	return digest.Sum(nil), err
}

func answerInspection(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(inspectionTime)) // A broken connection shows in the reading.
	var needs []Need
	if codec.ReadSized(conn, &needs) == nil {
		_ = codec.WriteSized(conn, lookAt(needs)) // The leader tells of a missing answer.
	}
}

func (g *Group) inspect(ctx context.Context, address string, needs []Need) (r report, err error) {
	ctx, cancel := context.WithTimeout(ctx, inspectionTime)
	defer cancel()
	conn, err := g.Port.dial(ctx, g.Address(), address, inspection)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := codec.WriteSized(conn, needs); err != nil {
		return r, err
	}
	if err := codec.ReadSized(conn, &r); err != nil {
		return r, err
	}
	if len(r.Paths) != len(needs) {
		return r, errors.New("its answer is not whole")
	}
	return r, nil
}

func (g *Group) answers(ctx context.Context, address string) bool {
	_, err := g.inspect(ctx, address, nil)
	return err == nil
}

// Check is [Group.Status] with the ways in which each server's machine differs from the leader's.
func (g *Group) Check(ctx context.Context, needs []Need) *api.Servers {
	status, own := g.Status(), lookAt(needs)
	var asking sync.WaitGroup
	for i := range status.Servers {
		server := &status.Servers[i]
		if server.Name == status.Leader || server.State == api.Unreachable {
			continue
		}
		asking.Go(func() {
			began := time.Now()
			other, err := g.inspect(ctx, server.Address, needs)
			if err != nil {
				server.Differences = []string{fmt.Sprintf("it could not be asked: %v", err)}
				return
			}
			server.Differences = append(compareClocks(began, time.Now(), own, other), comparePaths(needs, own, other)...)
		})
	}
	asking.Wait()
	return status
}

// compareClocks allows for any moment between the question and the answer.
func compareClocks(asked, answered time.Time, own, other report) (differences []string) {
	clock := time.UnixMilli(other.Clock)
	if behind := asked.Sub(clock); behind > maxSkew {
		differences = append(differences, fmt.Sprintf("its clock is %v behind", behind.Round(time.Second)))
	}
	if ahead := clock.Sub(answered); ahead > maxSkew {
		differences = append(differences, fmt.Sprintf("its clock is %v ahead", ahead.Round(time.Second)))
	}
	if other.Offset != own.Offset {
		differences = append(differences, "it has another time zone, so its accounting files begin at another hour")
	}
	return differences
}

// comparePaths passes over what the leader lacks too, which is not a difference.
func comparePaths(needs []Need, own, other report) (differences []string) {
	for i, need := range needs {
		switch here, there := own.Paths[i], other.Paths[i]; {
		case here.Failure != "":
		case there.Failure != "":
			differences = append(differences, fmt.Sprintf("%s (%s): %s", need.Path, need.Use, there.Failure))
		case !slices.Equal(here.Digest, there.Digest):
			differences = append(differences, fmt.Sprintf("%s (%s) has other content", need.Path, need.Use))
		}
	}
	return differences
}
