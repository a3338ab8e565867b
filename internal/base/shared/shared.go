// Package shared finds values by their content, so that many users can have one copy. A [Table] keeps no value alive:
// each is forgotten when the last pointer to it has gone.
package shared

import (
	"encoding/binary"
	"runtime"
	"sync"
	"weak"
)

// Key describes a value. Keys that are built by the same calls are equal only if all arguments are.
type Key []byte

// Numbers returns the key with the numbers added.
func (k Key) Numbers(numbers ...int64) Key {
	for _, n := range numbers {
		k = binary.AppendVarint(k, n)
	}
	return k
}

// Texts returns the key with the texts added.
func (k Key) Texts(texts ...string) Key {
	for _, text := range texts {
		k = append(binary.AppendUvarint(k, uint64(len(text))), text...)
	}
	return k
}

// Flags returns the key with the flags added.
func (k Key) Flags(flags ...bool) Key {
	for _, isSet := range flags {
		if isSet {
			k = append(k, 1)
		} else {
			k = append(k, 0)
		}
	}
	return k
}

// Table holds values by key. Its zero value is empty, and it is safe for concurrent use.
type Table[V any] struct {
	mu     sync.Mutex
	values map[string]weak.Pointer[V]
}

// Find returns the value that was last put under the key, or nil.
func (t *Table[V]) Find(key Key) *V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[string(key)].Value()
}

// Put offers a value to later calls of [Table.Find]. Nobody may change it afterwards.
func (t *Table[V]) Put(key Key, value *V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[string]weak.Pointer[V]{}
	}
	name := string(key)
	t.values[name] = weak.Make(value)
	runtime.AddCleanup(value, t.forget, name)
}

func (t *Table[V]) forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Another value may have taken its place.
	if t.values[name].Value() == nil {
		delete(t.values, name)
	}
}
