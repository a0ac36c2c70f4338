package intake

import (
	"math"

	"github.com/cespare/xxhash/v2"
)

const (
	// tombstonesKept removals are always remembered, and at most twice as many.
	tombstonesKept = 1 << 16
	forEver        = math.MaxUint64
)

// tombstones remembers recent removals, so that a report that lags cannot bring an object back.
// Each maps the hash of a UID to the last version at which the object is known to be gone.
type tombstones struct {
	young, old map[uint64]uint64
}

func (t *tombstones) add(uid string, upToVersion uint64) {
	if uid == "" || upToVersion == 0 {
		return
	}
	if t.young == nil || len(t.young) == tombstonesKept {
		t.young, t.old = map[uint64]uint64{}, t.young
	}
	t.young[xxhash.Sum64String(uid)] = upToVersion
}

func (t *tombstones) covers(uid string, version uint64) bool {
	if t.young == nil {
		return false
	}
	key := xxhash.Sum64String(uid)
	upTo := max(t.young[key], t.old[key])
	return upTo == forEver || (version != 0 && version <= upTo)
}
