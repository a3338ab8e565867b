package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// hostPrefix starts the keys of hosts in the meta bucket.
const hostPrefix = "host/"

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
}

// SaveHost writes a host's record.
func (s *Store) SaveHost(h Host) error {
	return s.db.Update(func(tx *bolt.Tx) error { return put(bucket(tx, metaBucket), []byte(hostPrefix+h.Name), h) })
}

// Hosts returns all hosts' records, by name.
func (s *Store) Hosts() (hosts []Host, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		cursor, prefix := bucket(tx, metaBucket).Cursor(), []byte(hostPrefix)
		for key, data := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, data = cursor.Next() {
			var h Host
			if err := decode(key, data, &h); err != nil {
				return s.damaged(err)
			}
			hosts = append(hosts, h)
		}
		return nil
	})
	return hosts, err
}
