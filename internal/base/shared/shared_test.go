package shared

import (
	"bytes"
	"runtime"
	"testing"
	"time"
)

func TestKeysKeepTheirPartsApart(t *testing.T) {
	if a, b := (Key{}).Texts("ab", "c"), (Key{}).Texts("a", "bc"); bytes.Equal(a, b) {
		t.Errorf("both keys are %q", a)
	}
}

func TestTableForgetsOnlyWhatNobodyUses(t *testing.T) {
	var table Table[string]
	kept := new("kept")
	table.Put(Key("a"), new("replaced"))
	table.Put(Key("a"), kept)
	table.Put(Key("b"), new("dropped"))
	size := func() int {
		table.mu.Lock()
		defer table.mu.Unlock()
		return len(table.values)
	}
	for deadline := time.Now().Add(time.Minute); size() > 1; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the table still has a value that nobody uses")
		}
	}
	if got := table.Find(Key("a")); got != kept {
		t.Errorf("Find(a) = %v, want the value that is in use", got)
	}
	if got := table.Find(Key("b")); got != nil {
		t.Errorf("Find(b) = %q, want nil", *got)
	}
}
