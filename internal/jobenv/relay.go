package jobenv

// CopyCommand is the subcommand that copies files between a node and a job's submit host.
const CopyCommand = "job-copy"
