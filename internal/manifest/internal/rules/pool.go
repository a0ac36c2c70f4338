package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const (
	maxRequirements = 100
	maxLabels       = 100
	maxBudgets      = 50
	maxMinValues    = 50
)

// Pool checks a v1 NodePool.
func Pool(root tree.Field) []tree.Problem {
	var c checker
	c.objectName(root)
	if name := root.Get("metadata", "name"); len(name.Text()) > 63 {
		c.failf(name, "is longer than 63 characters, and has to fit in a node's label")
	}
	spec := root.Get("spec")
	c.required(root, "spec")
	c.required(spec, "template")
	c.required(spec.Get("template"), "spec")
	c.between(spec.Get("weight"), 1, 100)
	c.limits(spec)
	c.disruption(spec.Get("disruption"))

	labels := spec.Get("template", "metadata", "labels")
	c.atMost(labels, maxLabels)
	for key, value := range labels.Entries() {
		c.nodeLabelKey(value, key)
		c.labelValue(value, value.Text())
	}
	c.nodeSpec(spec.Get("template", "spec"))
	return c.problems
}

func (c *checker) limits(spec tree.Field) {
	static := spec.Has("replicas")
	c.notNegative(spec.Get("replicas"))
	if static && spec.Has("weight") {
		c.failf(spec.Get("weight"), "a pool with replicas may not have a weight")
	}
	for name, limit := range spec.Get("limits").Entries() {
		switch {
		case static && name != model.ResourceNodes:
			c.failf(limit, "a pool with replicas may limit only nodes")
		case !c.wholeOrQuoted(limit):
		case strings.HasPrefix(limit.Text(), "-"):
			c.failf(limit, "%s is negative", tree.Shorten(limit.Text()))
		case name != model.ResourceNodes:
			c.resourceName(limit, name, model.ResourceNodes, model.ResourcePods)
		}
	}
}

// wholeOrQuoted checks a quantity in a custom resource, whose schema takes an integer or a string.
func (c *checker) wholeOrQuoted(f tree.Field) bool {
	fraction := f.Present() && f.Node.Tag == tree.TagFloat && !wholeNumber(f.Text())
	if fraction {
		c.failf(f, "a number here must be whole; quote it: %q", f.Text())
	}
	return !fraction
}

func wholeNumber(text string) bool {
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && n == float64(int64(n))
}

func (c *checker) nodeSpec(spec tree.Field) {
	c.required(spec, "nodeClassRef", "requirements")
	c.duration(spec.Get("expireAfter"), string(api.Never))
	c.duration(spec.Get("terminationGracePeriod"))

	ref := spec.Get("nodeClassRef")
	c.required(ref, "group", "kind", "name")
	if group := ref.Get("group"); strings.Contains(group.Text(), "/") {
		c.failf(group, "%q has a version in it; write %s", tree.Shorten(group.Text()), api.AWSGroup)
	}

	requirements := spec.Get("requirements")
	c.atMost(requirements, maxRequirements)
	for _, requirement := range requirements.Items() {
		c.requirement(requirement, c.nodeLabelKey)
	}

	seen := map[[2]string]int{}
	for _, taint := range slices.Concat(spec.Get("taints").Items(), spec.Get("startupTaints").Items()) {
		c.taint(taint)
		identity := [2]string{taint.Get("key").Text(), taint.Get("effect").Text()}
		if line, twice := seen[identity]; twice {
			c.failf(taint, "has the key and effect of the taint on line %d; keep one", line)
		}
		seen[identity] = taint.Line
	}
}

func (c *checker) taint(taint tree.Field) {
	c.required(taint, "key", "effect")
	c.oneOf(taint.Get("effect"), taintEffects...)
	if key := taint.Get("key"); key.Text() != "" {
		c.labelKey(key, key.Text())
	}
	value := taint.Get("value")
	c.notEmpty(value)
	c.labelValue(value, value.Text())
}

func (c *checker) requirement(requirement tree.Field, checkKey func(tree.Field, string)) {
	c.required(requirement, "key", "operator")
	if key := requirement.Get("key"); key.Text() != "" {
		checkKey(key, key.Text())
	}
	operator, values, minValues := requirement.Get("operator"), requirement.Get("values"), requirement.Get("minValues")
	c.oneOf(operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")
	c.between(minValues, 1, maxMinValues)
	for _, value := range values.Items() {
		c.labelValue(value, value.Text())
	}
	switch operator.Text() {
	case "In":
		if least, _ := minValues.Int(); values.Len() == 0 {
			c.failf(values, "the operator In needs at least one value")
		} else if int64(values.Len()) < least {
			c.failf(minValues, "is %d, but only %d values are listed", least, values.Len())
		}
	case "Gt", "Lt", "Gte", "Lte":
		if values.Len() != 1 || !digits(values.Items()[0].Text()) {
			c.failf(values, "the operator %s needs exactly one value, a whole number that is not negative", operator.Text())
		}
	case "Exists", "DoesNotExist":
		if values.Len() > 0 {
			c.warnf(model.WarningIgnoredValues, values, "the operator %s takes no notice of values; did you mean In or NotIn?", operator.Text())
		}
	}
}

// nodeLabelKey checks a key that a pool sets or requires. Karpenter keeps its own domains to itself.
func (c *checker) nodeLabelKey(f tree.Field, key string) {
	if !c.labelKey(f, key) {
		return
	}
	domain, _, _ := strings.Cut(key, "/")
	switch {
	case key == model.LabelPool || key == model.LabelHostname:
		c.failf(f, "a pool may not set or require %s", key)
	case !strings.HasSuffix(domain, api.Group) && !strings.HasSuffix(domain, api.AWSGroup):
	case !slices.Contains(ownLabels(), key):
		hint := phrase.DidYouMean(key, ownLabels())
		if hint == "" {
			hint = "; use a domain of your own"
		}
		c.failf(f, "%s is not a label of the reserved domain %s%s", key, domain, hint)
	}
}

func ownLabels() []string {
	keys := append(slices.Clone(catalog.LabelKeys()), model.LabelCapacityType, model.LabelNodeClass)
	for _, name := range []string{
		"instance-tenancy", "instance-capability-flex", "capacity-reservation-id", "capacity-reservation-type",
		"capacity-reservation-interruptible", "placement-group-id", "placement-group-partition",
	} {
		keys = append(keys, api.AWSGroup+"/"+name)
	}
	return keys
}

func (c *checker) disruption(disruption tree.Field) {
	if policy := disruption.Get("consolidationPolicy"); policy.Text() == "WhenUnderutilized" {
		c.failf(policy, "WhenUnderutilized is v1beta1's name; write %s", api.WhenEmptyOrUnderutilized)
	} else {
		c.oneOf(policy, string(api.WhenEmpty), string(api.WhenEmptyOrUnderutilized), string(api.Balanced))
	}
	after := disruption.Get("consolidateAfter")
	if disruption.Present() && !after.Present() {
		c.failf(after, "is required wherever disruption is given; write 0s for no delay")
	}
	c.duration(after, string(api.Never))
	c.atMost(disruption.Get("budgets"), maxBudgets)
	for _, budget := range disruption.Get("budgets").Items() {
		c.budget(budget)
	}
}

func (c *checker) budget(budget tree.Field) {
	if nodes := budget.Get("nodes"); nodes.Present() {
		number, percent := strings.CutSuffix(nodes.Text(), "%")
		if !digits(number) || percent && len(number) > 2 && number != "100" {
			c.failf(nodes, `%q is not a number of nodes, such as "5", or a share up to 100%%`, tree.Shorten(nodes.Text()))
		}
	}
	c.atMost(budget.Get("reasons"), maxBudgets)
	for _, reason := range budget.Get("reasons").Items() {
		c.oneOf(reason, string(api.ReasonEmpty), string(api.ReasonUnderutilized), string(api.ReasonDrifted))
	}
	schedule, duration := budget.Get("schedule"), budget.Get("duration")
	switch {
	case schedule.Present() && !duration.Present():
		c.failf(duration, "is required with a schedule: it says how long the budget stays in force")
	case duration.Present() && !schedule.Present():
		c.failf(schedule, "is required with a duration: it says when the budget comes into force")
	}
	if schedule.Present() {
		c.budgetSchedule(schedule)
	}
	if text := duration.Text(); duration.Present() && !wholeUnits(text, "smh") {
		c.failf(duration, "%s", strict.NotDuration(text))
	} else if duration.Present() && !hoursAndMinutes(text) {
		c.failf(duration, "%q is not in hours and minutes, such as 8h, 30m or 1h30m", tree.Shorten(text))
	}
}

func hoursAndMinutes(text string) bool {
	if strings.HasSuffix(text, "m0s") || strings.HasSuffix(text, "h0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	units := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, text)
	return (units == "h" || units == "m" || units == "hm") && fitsDuration(text)
}

func fitsDuration(text string) bool {
	_, err := time.ParseDuration(text)
	return err == nil
}

func (c *checker) budgetSchedule(schedule tree.Field) {
	switch text := schedule.Text(); {
	case strings.Contains(text, "TZ="):
		c.failf(schedule, "a schedule has no time zone of its own; name one in the pool's annotation %s", api.AnnotationBudgetTimeZone)
	case strings.HasPrefix(text, "@every"):
		c.failf(schedule, "@every has no fixed start; write five fields, such as \"0 */2 * * *\"")
	default:
		c.cronLine(schedule, text)
	}
}

func (c *checker) cronLine(f tree.Field, text string) {
	if strings.Contains(text, "TZ=") {
		// The library fails on a zone with nothing after it, and the zone is not karp's concern.
		_, text, _ = strings.Cut(text, " ")
		text = strings.ReplaceAll(text, "TZ=", "")
	}
	if _, err := cron.ParseStandard(text); err != nil {
		c.failf(f, "%q is not a cron line (minute, hour, day, month, weekday 0-6): %s", tree.Shorten(text), tree.Shorten(err.Error()))
	}
}
