package spool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
)

const (
	nameFormat  = "%d.%d.%d"
	offerSuffix = ".offer"
)

// Record is the file of one attempt. It holds the traces and then the result, which so needs no new block of a disk
// that has filled up.
//
// The daemon writes it under another name, as an offer to one supervisor. That supervisor claims it by renaming it,
// or else a daemon retracts it by removing it. Only one of the two can succeed, so an attempt without a record has not
// run and never will.
type Record string

// Traces say how to find what an attempt leaves behind, should its supervisor be killed.
type Traces struct {
	// RunDir is the name of its supervisor's folder. The tag is the field's name in version 1 of the spool.
	RunDir string `cbor:"Desk"`
	// Cookie is in the environment of its processes.
	Cookie string
	TmpDir string
	// Sister is set on a node that does not run the script. TmpDir is then its own only if [RunDir.OwnsTmpDir] says so.
	Sister bool
	// Cgroup is nil on a node without cgroups.
	Cgroup *cgroup.Group
	// UID is that of the job's owner. Version 1 did not note it.
	UID *uint32
	// Link is the version in which its supervisor speaks and writes the result. Version 1 did not note it.
	Link link.Version
}

// Record returns the record of an attempt.
func (s Spool) Record(k link.Key) Record {
	return Record(filepath.Join(s.records(), fmt.Sprintf(nameFormat, k.Job, k.Index, k.Try)))
}

func (r Record) offer(to RunDir) string { return string(r) + "." + to.name() + offerSuffix }

// Offer writes the record for the supervisor with a run folder to claim.
func (r Record) Offer(to RunDir, t Traces) error {
	t.RunDir, t.Link = to.name(), link.Current
	err := encodeTo(r.offer(to), os.O_CREATE|os.O_EXCL, t)
	if err != nil {
		r.Retract(to)
	}
	return err
}

// Retract takes an offer back, and reports whether that came before any claim.
func (r Record) Retract(from RunDir) bool { return os.Remove(r.offer(from)) == nil }

// Claim takes up an offer. It syncs the record's name to disk, so that not even a power cut lets the attempt start
// twice.
func (r Record) Claim(at RunDir) error {
	if err := os.Rename(r.offer(at), string(r)); err != nil {
		return err
	}
	return syncPath(filepath.Dir(string(r)))
}

// WriteResult adds the attempt's last report. It outlasts a power cut only after [Record.Sync].
func (r Record) WriteResult(result link.Report) error {
	return encodeTo(string(r), os.O_APPEND, result)
}

func encodeTo[T Traces | link.Report](path string, flag int, value T) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flag, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(codec.NewEncoder(file).Encode(value), file.Close())
}

// Sync puts the record's content on disk.
func (r Record) Sync() error { return syncPath(string(r)) }

// syncPath puts a file's content, or the names in a folder, on disk.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Traces returns what [Record.Offer] noted.
func (r Record) Traces() (Traces, error) {
	t, _, err := r.read()
	return t, err
}

// Result returns the attempt's last report. One that was cut short does not decode.
func (r Record) Result() (result link.Report, err error) {
	t, rest, err := r.read()
	if err == nil {
		err = rest.Decode(t.Link.Wrap(&result))
	}
	return result, err
}

func (r Record) read() (t Traces, rest *cbor.Decoder, err error) {
	data, err := os.ReadFile(string(r))
	if err != nil {
		return t, nil, err
	}
	rest = codec.NewDecoder(bytes.NewReader(data))
	err = rest.Decode(&t)
	return t, rest, err
}

// Remove removes the record, if there is one.
func (r Record) Remove() error { return os.RemoveAll(string(r)) }
