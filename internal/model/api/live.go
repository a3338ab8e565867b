package api

// OutputQuery chooses what GET /v1/jobs/{id}/output sends. The zero value is all of the standard output so far.
type OutputQuery struct {
	Stderr bool
	// Offset is the first byte to send. Lines, if set, starts that many lines before the end instead.
	Offset int64
	Lines  *int
	// Run, if not zero, is the [OutputPiece.Run] that Offset belongs to. Any other run is sent from its start.
	Run int64
	// Follow waits for a job to start, and goes on until it has ended.
	Follow bool
}

// OutputState is how far the job of an [OutputPiece] has come.
type OutputState string

// The states.
const (
	OutputWaiting  OutputState = "waiting"
	OutputRunning  OutputState = "running"
	OutputFinished OutputState = "finished"
)

// OutputPiece is one line of the answer to GET /v1/jobs/{id}/output. One without data tells of a new state, or keeps
// the connection alive.
type OutputPiece struct {
	State OutputState `json:"state"`
	// Run tells the runs of a job apart. It is zero while the job waits.
	Run int64 `json:"run,omitempty"`
	// Offset is the place of Data in the run's output. A piece may end within a line or a character.
	Offset int64  `json:"offset"`
	Data   []byte `json:"data,omitempty"`
	// Last marks the end of a whole answer, and Error that of one which failed on the way.
	Last  bool   `json:"last,omitempty"`
	Error *Error `json:"error,omitempty"`
}

// Samples answers GET /v1/jobs/{id}/samples.
type Samples struct {
	// Started is when the job's latest run began, in seconds since the epoch. It is zero if there is none.
	Started int64    `json:"started"`
	Samples []Sample `json:"samples"`
}

// Sample is what a job had used at one time.
type Sample struct {
	// Seconds is the job's walltime so far.
	Seconds int64 `json:"seconds"`
	// Memory is the most that was seen in use since the sample before, in bytes.
	Memory int64 `json:"memory"`
	// CPUSeconds is the CPU time so far.
	CPUSeconds float64 `json:"cpu_seconds"`
}
