package backends

// Credentials say whose a job is. Limits, priorities, fair share and reservations go by them.
type Credentials struct{ User, Group, Account, Queue, QOS string }

// Credentials returns the job's.
func (s *Spec) Credentials() Credentials {
	return Credentials{s.User, s.Group, s.Account, s.Queue, s.QOS}
}

// PartyKind is one of a job's five credentials.
type PartyKind string

// The kinds of party.
const (
	User    PartyKind = "user"
	Group   PartyKind = "group"
	Account PartyKind = "account"
	Queue   PartyKind = "queue"
	QOS     PartyKind = "qos"
)

// PartyKinds lists the kinds in the order of [Credentials.Parties].
var PartyKinds = [...]PartyKind{User, Group, Account, Queue, QOS}

// Party is a user, a group, an account, a queue or a QOS. The zero value is the server as a whole.
type Party struct {
	Kind PartyKind
	Name string
}

// Default is the name whose settings hold for each party of its kind that has none of its own.
const Default = "DEFAULT"

func (p Party) String() string {
	if p.Kind == "" {
		return "the server"
	}
	return string(p.Kind) + " " + p.Name
}

// Parties returns the five. One that the job lacks has an empty name.
func (c Credentials) Parties() [5]Party {
	return [...]Party{{User, c.User}, {Group, c.Group}, {Account, c.Account}, {Queue, c.Queue}, {QOS, c.QOS}}
}
