package store

import (
	"encoding/binary"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/config"
)

// configKey sorts the configured objects as [config.Restore] needs them.
func configKey(kind, place int) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(place))
}

func writeConfig(w writer, c *Change) error {
	if c.Config == nil {
		return nil
	}
	b := w.table(configBucket)
	for kind, objects := range c.Config.SaveSince(c.ConfigBefore) {
		for place, saved := range objects {
			if saved == nil {
				continue
			}
			if err := put(b, configKey(kind, place), objectRecord(*saved)); err != nil {
				return err
			}
		}
		for place := len(objects); b.Get(configKey(kind, place)) != nil; place++ {
			if err := remove(b, configKey(kind, place)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Config returns the stored configuration.
func (s *Store) Config() (c *config.Config, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		c, err = readConfig(tx)
		return err
	})
	return c, err
}

func readConfig(tx *bolt.Tx) (*config.Config, error) {
	var objects []config.Saved
	for key, data := range records(bucket(tx, configBucket)) {
		var r objectRecord
		if err := decode(key, data, &r); err != nil {
			return nil, err
		}
		objects = append(objects, config.Saved(r))
	}
	return config.Restore(objects)
}
