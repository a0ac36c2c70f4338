package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const maxOverlayWeight = 10_000

var (
	priceForm      = regexp.MustCompile(`^\d+(\.\d+)?$`)
	adjustmentForm = regexp.MustCompile(`^([-+]\d*\.?\d+|\+\d*\.?\d+%|-\d{1,2}(\.\d+)?%|-100%)$`)
)

func (c *checker) overlay(root tree.Field) {
	spec := root.Get("spec")
	c.required(root, "spec")
	if requirements := spec.Get("requirements"); spec.Present() && !requirements.Present() {
		c.failf(requirements, "is required; write [] to cover every instance type")
	}
	c.atMost(spec.Get("requirements"), maxRequirements)
	for _, requirement := range spec.Get("requirements").Items() {
		c.requirement(requirement, c.overlayKey)
		if values := requirement.Get("values"); requirement.Get("operator").Text() == "NotIn" && values.Len() == 0 {
			c.failf(values, "the operator NotIn needs at least one value")
		}
	}
	c.between(spec.Get("weight"), 1, maxOverlayWeight)
	c.overlayPrice(spec.Get("price"), spec.Get("priceAdjustment"))
	for name, amount := range spec.Get("capacity").Entries() {
		if slices.Contains([]string{model.ResourceCPU, model.ResourceMemory, model.ResourceStorage, model.ResourcePods}, name) {
			c.failf(amount, "an overlay cannot set %s, which follows from the instance type and the node class", name)
		}
		c.wholeOrQuoted(amount)
	}
}

func (c *checker) overlayPrice(price, adjustment tree.Field) {
	switch change := adjustment.Text(); {
	case price.Present() && adjustment.Present():
		c.failf(adjustment, "give only one of price and priceAdjustment")
	case price.Present() && adjustmentForm.MatchString(price.Text()):
		c.failf(price, "%q is a change of price, and belongs at spec.priceAdjustment", tree.Shorten(price.Text()))
	case price.Present() && !priceForm.MatchString(price.Text()):
		c.failf(price, `%q is not a number of dollars an hour, such as "0.25"`, tree.Shorten(price.Text()))
	case !adjustment.Present() || adjustmentForm.MatchString(change):
	case adjustmentForm.MatchString("+" + change):
		c.failf(adjustment, "%q needs a sign: - for a discount, + for a surcharge", tree.Shorten(change))
	default:
		c.failf(adjustment, `%q is not a change such as "+0.5" or "-10%%", down to "-100%%"`, tree.Shorten(change))
	}
}

// overlayKey checks a key that an overlay selects by. Of Karpenter's own domains, the CRD admits fewer than a pool's does.
func (c *checker) overlayKey(f tree.Field, key string) {
	admitted := append(slices.Clone(catalog.LabelKeys()), model.LabelCapacityType, model.LabelNodeClass, model.LabelPool, api.AWSGroup+"/instance-capability-flex")
	switch domain, _, _ := strings.Cut(key, "/"); {
	case !c.labelKey(f, key) || slices.Contains(admitted, key):
	case key == model.LabelHostname || slices.Contains(ownLabels(), key):
		c.failf(f, "an overlay may not select by %s", key)
	case strings.HasSuffix(domain, api.Group) || strings.HasSuffix(domain, api.AWSGroup):
		c.failf(f, "%s is not a label of the reserved domain %s%s", key, domain, phrase.DidYouMean(key, admitted))
	}
}
