package api

// LateDeliveryPath is the route whose stream leads to the submit host of a job that has ended.
const LateDeliveryPath = "/v1/deliveries"

// LateDelivery is the body of POST /v1/deliveries.
type LateDelivery struct {
	Ticket string `json:"ticket"`
	Copy   Copy   `json:"copy"`
}

// UndeliveredList answers GET /v1/undelivered.
type UndeliveredList struct {
	Files []Undelivered `json:"files"`
	// SilentHosts keep more of the caller's output, and do not answer.
	SilentHosts []string `json:"silent_hosts,omitempty"`
}

// Undelivered is a job's stream that has not reached its destination.
type Undelivered struct {
	Name   string `json:"name"`
	Job    string `json:"job"`
	Stream string `json:"stream"`
	Size   int64  `json:"size"`
	// Host and Path say where it is kept.
	Host string `json:"host"`
	Path Text   `json:"path"`
	// Destination is empty if no more deliveries are tried.
	Destination Text `json:"destination,omitempty"`
	// Expires is seconds since the epoch.
	Expires int64 `json:"expires"`
}
