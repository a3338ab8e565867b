package api

import "testing"

func TestTokenCannotHoldALineBreak(t *testing.T) {
	got := ParseRemote("head:1,ab,secret\r\nPbsgate-User: 0")
	if got != nil {
		t.Errorf("got %v, want nothing", got)
	}
}
