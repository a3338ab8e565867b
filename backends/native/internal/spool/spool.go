// Package spool is a node's folder. It has a [Record] of each attempt, from before that starts until the server has
// stored its end, and a [RunDir] for each supervisor. Only the daemon's user can add or remove anything in it.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// Version is the format that this build writes. It refuses a newer one.
const Version = 2

// passable lets a job reach its own files, whose names it knows.
const passable = 0o711

// Spool is a node's folder.
type Spool string

// Open makes a spool, or checks its version and raises that. The records of version 1 stay as they are.
func Open(dir string) (Spool, error) {
	s, stamp := Spool(dir), filepath.Join(dir, "version")
	text, err := os.ReadFile(stamp)
	if len(text) > 0 {
		err = checkVersion(stamp, strings.TrimSpace(string(text)))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	for _, folder := range []string{s.records(), s.runDirs(), string(s.Undelivered())} {
		if err := makePassable(folder); err != nil {
			return s, err
		}
	}
	current := strconv.Itoa(Version) + "\n"
	if string(text) == current {
		return s, nil
	}
	// This also syncs the names of the folders, without which a claim in a new spool would not last.
	return s, home.ReplaceFile(stamp, []byte(current), 0o644)
}

func checkVersion(stamp, text string) error {
	version, err := strconv.Atoi(text)
	switch {
	case err != nil:
		return fmt.Errorf("%s is damaged (%.20q is not a format version); restore it, or move its folder away to start empty",
			stamp, text)
	case version > Version:
		return fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it",
			filepath.Dir(stamp), version, Version)
	}
	return nil
}

func makePassable(folder string) error {
	return errors.Join(os.MkdirAll(folder, passable), os.Chmod(folder, passable))
}

func (s Spool) records() string { return filepath.Join(string(s), "jobs") }
func (s Spool) runDirs() string { return filepath.Join(string(s), "supervisors") }

// Undelivered returns the folder of the output that could not be delivered.
func (s Spool) Undelivered() undelivered.Folder {
	return undelivered.Folder(filepath.Join(string(s), "undelivered"))
}

// Recover is for a daemon that starts. It retracts an earlier daemon's offers, removes the run folders that no record
// names, and lists the attempts that may have run.
func (s Spool) Recover() ([]link.Key, error) {
	// An offer that is claimed meanwhile is in the list that follows.
	if err := removeEntries(s.records(), isOffer); err != nil {
		return nil, err
	}
	keys, err := s.keys()
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, k := range keys {
		traces, _ := s.Record(k).Traces()
		named[traces.RunDir] = true
	}
	return keys, removeEntries(s.runDirs(), func(name string) bool { return !named[name] })
}

func isOffer(name string) bool { return strings.HasSuffix(name, offerSuffix) }

func removeEntries(dir string, chosen func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if chosen(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (s Spool) keys() ([]link.Key, error) {
	entries, err := os.ReadDir(s.records())
	var keys []link.Key
	for _, entry := range entries {
		var k link.Key
		_, err := fmt.Sscanf(entry.Name(), nameFormat, &k.Job, &k.Index, &k.Try)
		if err == nil && !isOffer(entry.Name()) {
			keys = append(keys, k)
		}
	}
	return keys, err
}

// Busy reports whether an attempt in the spool has no result yet.
func (s Spool) Busy() bool {
	keys, _ := s.keys()
	return slices.ContainsFunc(keys, func(k link.Key) bool {
		_, err := s.Record(k).Result()
		return err != nil
	})
}
