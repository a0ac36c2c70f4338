package nodeclass

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// compareClass warns, once for each change, that this replica would rewrite a class's status if it
// led. Other images, subnets, groups or reservations drift nodes, and a class that is not Ready launches none.
func (c *Reconciler) compareClass(ctx context.Context, class *api.EC2NodeClass, resolved *api.EC2NodeClassStatus) {
	ready := meta.FindStatusCondition(class.Status.Conditions, model.ConditionReady)
	if ready == nil || (ready.ObservedGeneration != 0 && ready.ObservedGeneration != class.Generation) {
		return // The leader has yet to resolve this spec.
	}
	found := differences(&class.Status, resolved)
	c.mu.Lock()
	before := c.differing[class.Name]
	c.differing[class.Name] = found
	c.mu.Unlock()
	switch found {
	case before:
	case "":
		c.config.Logger.InfoContext(ctx, "node class resolves as its status says again", "class", class.Name)
	default:
		c.config.Logger.WarnContext(ctx, "node class resolves otherwise than its status says; taking over may drift its nodes or stop its launches",
			"class", class.Name, "differences", found)
	}
}

// printWarnings prints a class's warnings once for each change. A shadow has no other place for them.
func (c *Reconciler) printWarnings(ctx context.Context, class string, resolved *api.EC2NodeClassStatus) {
	var warnings string
	if sound := meta.FindStatusCondition(resolved.Conditions, model.ConditionConfigurationSound); sound != nil {
		warnings = sound.Message
	}
	c.mu.Lock()
	before := c.warned[class]
	c.warned[class] = warnings
	c.mu.Unlock()
	if warnings != "" && warnings != before {
		c.config.Logger.WarnContext(ctx, "node class does not work in full", "class", class, "warnings", warnings)
	}
}

func differences(status, resolved *api.EC2NodeClassStatus) string {
	var found []string
	for _, part := range []struct {
		name string
		show func(*api.EC2NodeClassStatus) string
	}{
		{"images", func(s *api.EC2NodeClassStatus) string { return showIDs(s.AMIs, func(a api.AMI) string { return a.ID }) }},
		{"subnets", func(s *api.EC2NodeClassStatus) string {
			return showIDs(s.Subnets, func(n api.Subnet) string { return n.ID })
		}},
		{"security groups", func(s *api.EC2NodeClassStatus) string {
			return showIDs(s.SecurityGroups, func(g api.SecurityGroup) string { return g.ID })
		}},
		{"capacity reservations", func(s *api.EC2NodeClassStatus) string {
			return showIDs(s.CapacityReservations, func(r api.CapacityReservation) string { return r.ID })
		}},
		{"Ready", func(s *api.EC2NodeClassStatus) string { return fmt.Sprint(isReady(s)) }},
	} {
		if theirs, ours := part.show(status), part.show(resolved); theirs != ours {
			found = append(found, fmt.Sprintf("%s: %s in the status, %s by karp", part.name, theirs, ours))
		}
	}
	return strings.Join(found, "; ")
}

// showIDs ignores order and repeats: subnets are sorted by free addresses, and an image may serve several variants.
func showIDs[T any](items []T, id func(T) string) string {
	ids := phrase.Each(items, id)
	slices.Sort(ids)
	return fmt.Sprint(slices.Compact(ids))
}

func isReady(status *api.EC2NodeClassStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, model.ConditionReady)
}
