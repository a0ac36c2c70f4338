// Package replay checks and explains a log that karp recorded. It needs no cluster and no cloud,
// and never changes the log.
package replay

// Source names what to read.
type Source struct {
	// Paths are log folders, segments or captures. Several are taken for the logs of one cluster's
	// replicas, and read as one history that follows the leader.
	Paths []string
	// Progress, if set, is told now and then how far the reading has come.
	Progress func(done, total int64)
}
