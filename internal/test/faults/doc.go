// Package faults holds only tests. They run karp in random simulated clusters, with and without
// faults, and judge it by the cluster and the cloud. docs/testing.md says what they promise.
package faults
