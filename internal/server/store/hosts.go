package store

import (
	"bytes"
	"errors"

	bolt "go.etcd.io/bbolt"
)

// These start the keys of hosts and of invitations in the meta bucket.
const (
	hostPrefix       = "host/"
	invitationPrefix = "invitation/"
)

// Host is a host that has joined.
type Host struct {
	Name string `cbor:"1,keyasint"`
	Role string `cbor:"2,keyasint"`
	// PublicKey is empty once the host has been revoked.
	PublicKey []byte `cbor:"3,keyasint,omitempty"`
	// Generation counts joins and revocations. An invitation holds for one generation.
	Generation int `cbor:"4,keyasint"`
	// Expires is when the latest certificate does, in seconds since the epoch.
	Expires int64 `cbor:"5,keyasint"`
	// Voided has the ids of the reusable invitations that named the host when it was revoked.
	Voided []string `cbor:"6,keyasint,omitempty"`
	// Machine is the name of a server's host. Seated is set once the server has been given its place among the others.
	Machine string `cbor:"7,keyasint,omitempty"`
	Seated  bool   `cbor:"8,keyasint,omitempty"`
}

// Invitation is a reusable one. Its token follows from its id and the server's secret.
type Invitation struct {
	ID string `cbor:"1,keyasint"`
	// Hosts is a list with ranges.
	Hosts string `cbor:"2,keyasint"`
	Role  string `cbor:"3,keyasint"`
	// Created and Expires are in seconds since the epoch. Expires is zero for never.
	Created int64 `cbor:"4,keyasint"`
	Expires int64 `cbor:"5,keyasint,omitempty"`
}

// SaveHost writes a host's record.
func (s *Store) SaveHost(h Host) error { return s.Commit(&Change{Hosts: []Host{h}}) }

// Hosts returns all hosts' records, by name.
func (s *Store) Hosts() ([]Host, error) { return recordsUnder[Host](s, hostPrefix) }

// SaveInvitation writes an invitation's record.
func (s *Store) SaveInvitation(i Invitation) error {
	return s.Commit(&Change{Invitations: map[string]*Invitation{i.ID: &i}})
}

// RemoveInvitation removes an invitation's record.
func (s *Store) RemoveInvitation(id string) error {
	return s.Commit(&Change{Invitations: map[string]*Invitation{id: nil}})
}

func writeHosts(w writer, c *Change) (err error) {
	meta := w.table(metaBucket)
	for _, h := range c.Hosts {
		err = errors.Join(err, put(meta, []byte(hostPrefix+h.Name), h))
	}
	for id, invitation := range c.Invitations {
		if invitation == nil {
			err = errors.Join(err, remove(meta, []byte(invitationPrefix+id)))
		} else {
			err = errors.Join(err, put(meta, []byte(invitationPrefix+id), invitation))
		}
	}
	return err
}

// Invitations returns all invitations' records.
func (s *Store) Invitations() ([]Invitation, error) {
	return recordsUnder[Invitation](s, invitationPrefix)
}

func recordsUnder[Record any](s *Store, keyPrefix string) (all []Record, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		cursor, prefix := bucket(tx, metaBucket).Cursor(), []byte(keyPrefix)
		for key, data := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, data = cursor.Next() {
			var record Record
			if err := decode(key, data, &record); err != nil {
				return s.damaged(err)
			}
			all = append(all, record)
		}
		return nil
	})
	return all, err
}
