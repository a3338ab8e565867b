package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Secret is a server's own key, with which it signs tokens and tickets.
type Secret []byte

// Token returns what stands for a job's owner during one attempt. It starts with the job's id and a colon.
func (s Secret) Token(k backends.Key, cookie string) string {
	id := pbs.ID{Seq: k.Job, Index: k.Index}
	mac := hmac.New(sha256.New, s)
	fmt.Fprintf(mac, "job token %s %d %s", id, k.Try, cookie)
	return id.String() + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Ticket proves that a user submitted a job from a host, long after the server has forgotten the job. Nodes store it
// with undelivered output, so a field's number never changes meaning.
type Ticket struct {
	Job        string  `cbor:"1,keyasint"`
	Owner      string  `cbor:"2,keyasint"`
	UID        *uint32 `cbor:"3,keyasint,omitempty"`
	Group      string  `cbor:"4,keyasint"`
	SubmitHost string  `cbor:"5,keyasint"`
}

// Issue signs a ticket.
func (s Secret) Issue(t Ticket) string {
	// Strings and a number always encode.
	content, _ := codec.Marshal(t)
	return s.seal(content)
}

func (s Secret) seal(content []byte) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte("delivery ticket "))
	mac.Write(content)
	return base64.RawURLEncoding.EncodeToString(content) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Redeem reads a ticket that this server issued for a job of the caller's.
func (s Secret) Redeem(c Caller, sealed string) (Ticket, error) {
	encoded, _, _ := strings.Cut(sealed, ".")
	content, err := base64.RawURLEncoding.DecodeString(encoded)
	genuine := err == nil && hmac.Equal([]byte(sealed), []byte(s.seal(content)))
	var t Ticket
	if !genuine || codec.Unmarshal(content, &t) != nil || !c.Is(t.Owner, t.UID) {
		return Ticket{}, pbs.Refusef(pbs.Unauthorized, "the ticket is not that of a job of yours")
	}
	return t, nil
}
