package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Ticket proves that a user submitted a job from a host, long after the server has forgotten the job. Nodes store it
// with undelivered output, so a field's number never changes meaning.
type Ticket struct {
	Job        string  `cbor:"1,keyasint"`
	Owner      string  `cbor:"2,keyasint"`
	UID        *uint32 `cbor:"3,keyasint,omitempty"`
	Group      string  `cbor:"4,keyasint"`
	SubmitHost string  `cbor:"5,keyasint"`
}

func (g *Gateway) issue(t Ticket) string {
	// Strings and a number always encode.
	content, _ := codec.Marshal(t)
	return g.seal(content)
}

func (g *Gateway) seal(content []byte) string {
	mac := hmac.New(sha256.New, g.opts.Identity.Secret)
	mac.Write([]byte("delivery ticket "))
	mac.Write(content)
	return base64.RawURLEncoding.EncodeToString(content) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Redeem reads a ticket that this server issued for a job of the caller's.
func (g *Gateway) Redeem(c Caller, sealed string) (Ticket, error) {
	encoded, _, _ := strings.Cut(sealed, ".")
	content, err := base64.RawURLEncoding.DecodeString(encoded)
	genuine := err == nil && hmac.Equal([]byte(sealed), []byte(g.seal(content)))
	var t Ticket
	if !genuine || codec.Unmarshal(content, &t) != nil || !c.is(t.Owner, t.UID) {
		return Ticket{}, pbs.Refusef(pbs.Unauthorized, "the ticket is not that of a job of yours")
	}
	return t, nil
}
