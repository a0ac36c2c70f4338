package intake

import (
	"cmp"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/karp-sh/karp/internal/core/model"
)

const (
	// A removal is remembered for tombstonesKept others or for tombstoneLifeMs, and at most twice that.
	tombstonesKept  = 1 << 16
	tombstoneLifeMs = 6 * model.Hour
	forEver         = math.MaxUint64
)

// tombstones remembers recent removals, so that a report that lags cannot bring an object back.
// Each maps the hash of a UID to the last version at which the object is known to be gone.
type tombstones struct {
	young, old map[uint64]uint64
	// youngSinceMs is zero until expire has seen this generation.
	youngSinceMs int64
}

func (t *tombstones) rotate() {
	t.young, t.old, t.youngSinceMs = map[uint64]uint64{}, t.young, 0
}

func (t *tombstones) expire(nowMs int64) {
	if t.youngSinceMs != 0 && nowMs >= t.youngSinceMs+tombstoneLifeMs {
		t.rotate()
	}
	t.youngSinceMs = cmp.Or(t.youngSinceMs, nowMs)
}

func (t *tombstones) add(uid string, upToVersion uint64) {
	if uid == "" || upToVersion == 0 {
		return
	}
	if t.young == nil || len(t.young) == tombstonesKept {
		t.rotate()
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
