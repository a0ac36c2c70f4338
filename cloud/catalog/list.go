package catalog

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// WriteSized writes the given types of the catalog, in that order, as a JSON list with their labels
// and sizes spelled out. Load reads it.
func (c *Catalog) WriteSized(w io.Writer, sizes []*pb.Size) error {
	types := c.Proto().Types
	entries := make([]entry, 0, len(sizes))
	for _, size := range sizes {
		i, found := slices.BinarySearchFunc(types, size.InstanceType, func(t *pb.InstanceType, name string) int {
			return strings.Compare(t.Name, name)
		})
		if !found {
			return fmt.Errorf("type %q is not in the catalog", size.InstanceType)
		}
		e := c.entryOf(&c.listing().Types[i], types[i].Labels, size.VolumeLimits)
		if size.LicenceMicros > 0 {
			e.LicenceUSD = new(dollars(size.LicenceMicros))
		}
		e.Capacity, e.Allocatable = amountsOf(model.ResourcesOf(size.Capacity)), amountsOf(model.ResourcesOf(size.Allocatable))
		entries = append(entries, e)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(entries)
}
