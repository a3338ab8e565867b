package api

import "strings"

// UserHeader is how a joined host's daemon names the local user for whom it passes on a request: "UID:NAME".
// It counts only on a connection that has that host's certificate.
const UserHeader = "Pbsgate-User"

// HostRole is what a joined host is for.
type HostRole string

// The roles. Commands work in each.
const (
	NodeHost   HostRole = "node"
	SubmitHost HostRole = "submit"
	ServerHost HostRole = "server"
)

// Invite is the body of POST /v1/hosts/invitations.
type Invite struct {
	Name    string   `json:"name"`
	Role    HostRole `json:"role"`
	Seconds int      `json:"seconds"`
	// Reusable makes Name a list with ranges, whose hosts may join again and again. With no Seconds, it holds until it
	// is revoked.
	Reusable bool `json:"reusable,omitempty"`
}

// Invitation answers an [Invite].
type Invitation struct {
	// Token is "HOST:PORT,FINGERPRINT,SECRET".
	Token string `json:"token"`
	// ID is set for a reusable invitation.
	ID string `json:"id,omitempty"`
}

// ReusableMark begins the secret of a reusable invitation. No host's name has it.
const ReusableMark = "+"

// InvitedAs returns what the secret of an invitation that works once says of itself. Only the server can check it.
func InvitedAs(secret string) (name string, role HostRole) {
	name, rest, _ := strings.Cut(secret, ":")
	word, _, _ := strings.Cut(rest, ":")
	return name, HostRole(word)
}

// ReusableInvitation is one that has not been revoked. Times are seconds since the epoch.
type ReusableInvitation struct {
	ID      string   `json:"id"`
	Hosts   string   `json:"hosts"`
	Role    HostRole `json:"role"`
	Created int64    `json:"created"`
	Expires int64    `json:"expires,omitempty"`
}

// Invitations answers GET /v1/hosts/invitations.
type Invitations struct {
	Invitations []ReusableInvitation `json:"invitations"`
}

// Join is the body of POST /v1/hosts/join, which carries an invitation's secret as its bearer token.
type Join struct {
	// PublicKey is the host's Ed25519 key.
	PublicKey []byte `json:"public_key"`
	// Cores sizes a node that is not configured yet.
	Cores int `json:"cores"`
	// Name chooses among the names of a reusable invitation.
	Name string `json:"name,omitempty"`
	// Server goes with an invitation for a server.
	Server *JoiningServer `json:"server,omitempty"`
}

// JoiningServer is what a server that joins says of itself.
type JoiningServer struct {
	Host    string `json:"host"`
	Address string `json:"address"`
	// UID is that of the user who will run it.
	UID uint32 `json:"uid"`
}

// Membership answers a [Join], and POST /v1/hosts/renewal.
type Membership struct {
	Name string   `json:"name"`
	Role HostRole `json:"role"`
	// Certificate is in DER.
	Certificate []byte `json:"certificate"`
	// Secret is the cluster's, from which its keys follow. Only a server gets it, when it joins.
	Secret []byte `json:"secret,omitempty"`
}

// Host is a host that has joined. Times are seconds since the epoch.
type Host struct {
	Name      string   `json:"name"`
	Role      HostRole `json:"role"`
	Connected bool     `json:"connected"`
	Revoked   bool     `json:"revoked"`
	Expires   int64    `json:"expires"`
	// Version is that of its daemon, once that has connected to this run of the server.
	Version string `json:"version,omitempty"`
}

// Hosts answers GET /v1/hosts.
type Hosts struct {
	Hosts []Host `json:"hosts"`
}

// HostLinkPath is the route on which a joined host's daemon waits for files to copy.
const HostLinkPath = "/v1/hosts/link"

// CopyKind is what a [Copy] does on the job's submit host.
type CopyKind string

// The kinds of copy.
const (
	// Deliver writes the stream to Path, or to Name in it if it is a folder.
	Deliver CopyKind = "deliver"
	// Put unpacks a tar stream and copies what it holds to Path.
	Put CopyKind = "put"
	// Get sends Path as a tar stream.
	Get CopyKind = "get"
)

// Copy is the body of POST /v1/jobs/{id}/files, whose stream leads to the job's submit host.
type Copy struct {
	Kind CopyKind `json:"kind"`
	Path Text     `json:"path"`
	// These are for Deliver.
	Name   Text `json:"name,omitempty"`
	Umask  int  `json:"umask,omitempty"`
	Append bool `json:"append,omitempty"`
	// Size is the stream's length. With it, a delivery that breaks off replaces nothing, and one that hangs is given up.
	Size *int64 `json:"size,omitempty"`
	// A file at Path that has been written at or after Since, in seconds since the epoch, stays. The stream then goes
	// beside it, with Unique added to the name.
	Since  int64 `json:"since,omitempty"`
	Unique Text  `json:"unique,omitempty"`
}
