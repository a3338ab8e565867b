// Package bench measures the real binary against its targets, beside a real Slurm where one can be started.
// Each benchmark is one part of `make bench`, runs once, and prints its own figures. docs/performance.md has the
// method.
package bench
