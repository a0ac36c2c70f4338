package projection

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

// mostKeptNodes keeps a slip of the finger from buying a fleet.
const mostKeptNodes = 1000

// option reads one of a pool's annotations. One that does not parse is a flaw, and counts as absent.
func option[T int32 | int64 | []*pb.Amount](pool *api.NodePool, key string, parse func(string) (T, error), found *flaws) (value T, given bool) {
	text, given := pool.Annotations[key]
	if !given {
		return value, false
	}
	parsed, err := parse(text)
	if err != nil {
		found.suspect(model.WarningBadAnnotation, annotationField(key), "it has no effect, because %v", err)
		return value, false
	}
	return parsed, true
}

func parsePercent(text string) (int32, error) {
	percent, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(text), "%"), 10, 8)
	if err != nil || percent > 100 {
		return 0, fmt.Errorf("%q is not a whole number from 0 to 100", text)
	}
	return int32(percent), nil
}

func parseMinSize(text string) ([]*pb.Amount, error) {
	amounts, err := settings.ParseAmounts(text)
	for _, amount := range amounts {
		if amount.Name == model.ResourceNodes && amount.Value > mostKeptNodes {
			return nil, fmt.Errorf("at most %d nodes can be kept", mostKeptNodes)
		}
	}
	return amounts, err
}
