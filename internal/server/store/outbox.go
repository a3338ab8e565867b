package store

import (
	"encoding/binary"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
)

// Box is an outbox. A message enters it in the transaction of its cause, and leaves when it has been passed on.
type Box string

// The outboxes.
const (
	Accounting Box = "accounting"
	Mail       Box = "mail"
	// History holds a [PostedEnding] for each message. Its bucket is made on first use.
	History Box = "history"
)

// Message is a line for the accounting log, or a mail.
type Message struct {
	Box Box `cbor:"-"`
	// Number rises within a box.
	Number uint64 `cbor:"-"`
	// Time is seconds since the epoch.
	Time int64  `cbor:"1,keyasint"`
	Text string `cbor:"2,keyasint"`
	// Command is the program that takes a mail, with its arguments.
	Command []string `cbor:"3,keyasint,omitempty"`
}

// Entries returns messages from the box [Accounting] as entries of the log.
func Entries(messages []Message) []accounting.Entry {
	return each(messages,
		func(m Message) accounting.Entry { return accounting.Entry{Time: time.Unix(m.Time, 0), Text: m.Text} })
}

func writeMessages(w writer, messages []Message) error {
	for _, m := range messages {
		if err := post(w.table(string(m.Box)), m); err != nil {
			return err
		}
	}
	return nil
}

// Messages returns up to limit messages that follow the one numbered after, oldest first. Numbers start at 1.
func (s *Store) Messages(box Box, after uint64, limit int) (messages []Message, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		cursor := bucket(tx, string(box)).Cursor()
		for key, data := cursor.Seek(numberKey(after + 1)); key != nil && len(messages) < limit; key, data = cursor.Next() {
			m := Message{Box: box, Number: binary.BigEndian.Uint64(key)}
			if err := decode(key, data, &m); err != nil {
				return err
			}
			messages = append(messages, m)
		}
		return nil
	})
	return messages, err
}

// Trim removes the messages with numbers up to last. Several servers send a mail once between them, but each empties
// its own copy of the other boxes.
func (s *Store) Trim(box Box, last uint64) error {
	if box == Mail {
		return s.Commit(&Change{Mailed: last})
	}
	return s.update(func(_ *Store, tx *bolt.Tx) error { return trim(writer{Tx: tx}.table(string(box)), last) })
}

func trim(box table, last uint64) error {
	b := box.find()
	if b == nil || last == 0 {
		return nil
	}
	first, _ := b.Cursor().First()
	if first == nil {
		return nil
	}
	for number := binary.BigEndian.Uint64(first); number <= last; number++ {
		if err := box.do(removeMessage, numberKey(number), nil); err != nil {
			return err
		}
	}
	return nil
}
