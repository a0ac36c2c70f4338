// Package replay checks and explains a log that karp recorded. It needs no cluster and no cloud,
// and never changes the log.
package replay

import "github.com/karp-sh/karp/replay/internal/walk"

// Source names what to read.
type Source struct {
	// Paths are log folders, segments or captures. Several are taken for the logs of one cluster's
	// replicas, and read as one history that follows the leader.
	Paths []string
	// Names, if set, has what to call a log in results, by its path.
	Names map[string]string
	// Progress, if set, is told now and then how far the reading has come.
	Progress func(done, total int64)
	// OtherBuild, if set, is given a sentence about each version, other than this build's, that wrote the
	// log. What is worked out from such a log follows this build's rules. Verify and whatif put it in their results instead.
	OtherBuild func(note string)
	// PastEnd, if set, is given a sentence about each time that is asked for and lies past the log's end.
	PastEnd func(note string)
}

func (s Source) open() (*walk.Log, error) {
	log, err := walk.Open(s.Paths...)
	if err == nil {
		log.OnOtherBuild, log.OnPastEnd, log.Aliases = s.OtherBuild, s.PastEnd, s.Names
	}
	return log, err
}
