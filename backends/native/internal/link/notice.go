package link

import "time"

// Notice is what a job has been told of its end. The lead node reports it, and the server passes it on to the others.
type Notice struct {
	// Warned is set once the job has had the signal that it asked for ahead of its walltime.
	Warned bool `cbor:"1,keyasint,omitempty"`
	// Terminated is set once it has had SIGTERM, and Grace is the time that was then left until SIGKILL.
	Terminated bool          `cbor:"2,keyasint,omitempty"`
	Grace      time.Duration `cbor:"3,keyasint,omitempty"`
}
