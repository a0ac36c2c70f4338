package catalog

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/cloud/internal/machine"
)

// Spec returns what EC2 says of a type, or nil. It is for this module's providers.
func (c *Catalog) Spec(name string) *machine.Spec {
	at, found := slices.BinarySearchFunc(c.listing.Types, name, func(t machine.Type, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return c.listing.Types[at].Spec
}
