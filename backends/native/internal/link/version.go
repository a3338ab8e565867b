package link

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// Version names a form of the messages.
type Version int

// Current is the version of this build.
const Current Version = 2

// ReadHello reads a node's first message, in this version or an older one.
func ReadHello(decoder *cbor.Decoder) (Hello, error) {
	var data cbor.RawMessage
	if err := decoder.Decode(&data); err != nil {
		return Hello{}, err
	}
	var stamp struct {
		Version Version `cbor:"Version"`
	}
	if err := codec.Unmarshal(data, &stamp); err != nil {
		return Hello{}, err
	}
	if stamp.Version > Current {
		return Hello{}, fmt.Errorf("the node speaks version %d and this server %d; upgrade the server first",
			stamp.Version, Current)
	}
	var hello Hello
	err := codec.Unmarshal(data, stamp.Version.Wrap(&hello))
	return hello, err
}

// Wrap takes a pointer to a message, and returns what to encode or decode in its place for a peer of this version.
func (v Version) Wrap(message any) any {
	if v < Current {
		return &version1{message}
	}
	return message
}

// version1 is a message as version 1 had it: each field with the tag v1 goes by that name, and not by its number.
// Nothing else differs, so this type and those tags are all that is kept for such peers.
type version1 struct{ message any }

func (v *version1) MarshalCBOR() ([]byte, error) {
	data, err := codec.Marshal(v.message)
	if err != nil {
		return nil, err
	}
	return rekey(data, reflect.TypeOf(v.message), numberOf, nameOf)
}

func (v *version1) UnmarshalCBOR(data []byte) error {
	data, err := rekey(data, reflect.TypeOf(v.message), nameOf, numberOf)
	if err != nil {
		return err
	}
	return codec.Unmarshal(data, v.message)
}

// numberOf and nameOf return a field's key in the current version and in version 1: a uint64 or a string.
func numberOf(field reflect.StructField) any {
	key, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
	if number, err := strconv.ParseUint(key, 10, 64); err == nil {
		return number
	}
	return key
}

func nameOf(field reflect.StructField) any {
	if name, named := field.Tag.Lookup("v1"); named {
		return name
	}
	return numberOf(field)
}

// rekey changes the keys of all fields in an encoded value of type t.
func rekey(data cbor.RawMessage, t reflect.Type, from, to func(reflect.StructField) any) (_ []byte, err error) {
	switch {
	case t.Kind() == reflect.Pointer:
		return rekey(data, t.Elem(), from, to)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		var items []cbor.RawMessage
		if err := cbor.Unmarshal(data, &items); err != nil {
			return nil, err
		}
		for i, item := range items {
			items[i], err = rekey(item, t.Elem(), from, to)
			if err != nil {
				return nil, err
			}
		}
		return cbor.Marshal(items)
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		var fields map[any]cbor.RawMessage
		if err := cbor.Unmarshal(data, &fields); err != nil {
			return nil, err
		}
		for _, field := range reflect.VisibleFields(t) {
			value, present := fields[from(field)]
			if !present {
				continue
			}
			delete(fields, from(field))
			fields[to(field)], err = rekey(value, field.Type, from, to)
			if err != nil {
				return nil, err
			}
		}
		return cbor.Marshal(fields)
	}
	return data, nil
}
