// Package pb is the schema of karp's log: observations, decisions, outcomes and snapshots.
// The sources are in karp/v1; `make generate` rebuilds the Go code.
package pb
