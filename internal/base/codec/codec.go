// Package codec is the CBOR dialect of the database, the node spool and the daemons' links. Unlike JSON, it keeps
// strings that are not UTF-8.
package codec

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var encoding = must(cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339Nano}.EncMode())

var decoding = must(cbor.DecOptions{
	ByteStringToString: cbor.ByteStringToStringAllowed,
	ByteStringToTime:   cbor.ByteStringToTimeAllowed,
	MaxArrayElements:   math.MaxInt32,
}.DecMode())

// must is for options that are fixed in the source.
func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes value.
func Marshal(value any) ([]byte, error) { return encoding.Marshal(value) }

// Unmarshal decodes data into what value points to. The result does not refer to data.
func Unmarshal(data []byte, value any) error { return decoding.Unmarshal(data, value) }

// NewEncoder returns an encoder for a stream of values.
func NewEncoder(w io.Writer) *cbor.Encoder { return encoding.NewEncoder(w) }

// NewDecoder returns a decoder for a stream of values.
func NewDecoder(r io.Reader) *cbor.Decoder { return decoding.NewDecoder(r) }

// maxSizedBytes bounds what ReadSized takes.
const maxSizedBytes = 64 << 20

// WriteSized writes one value behind its length, so that [ReadSized] need not read beyond it.
func WriteSized(w io.Writer, value any) error {
	data, err := Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// ReadSized reads what [WriteSized] wrote.
func ReadSized(r io.Reader, value any) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxSizedBytes {
		return fmt.Errorf("a message of %d bytes is too long", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return Unmarshal(data, value)
}
