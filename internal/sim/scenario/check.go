package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const (
	maxDuration = 366 * 24 * time.Hour
	maxUSD      = 1_000_000
)

// checker collects mistakes. Each is reported at the line of the step or rule that holds it.
type checker struct {
	*Scenario
	findings     manifest.Findings
	line         int
	path         string
	types, zones []string
	objects      map[Target]bool
	reservations []*Reservation
}

// Check finds what is wrong with a scenario. The error has a line for each mistake.
func (s *Scenario) Check() error {
	c := &checker{Scenario: s, line: s.Line, objects: map[Target]bool{}}
	c.index()
	c.indexReservations()
	c.require(s.Duration > 0 && s.Duration <= maxDuration, "duration", "must be given, above 0 and at most a year (8784h); for example 2h")
	c.require(s.Start.Year() >= 1971 && s.Start.Year() <= 2200, "start", "must be between the years 1971 and 2200")
	c.require(len(c.objects) > 0, "manifests", "there is no object to simulate")
	c.settings("settings", s.Settings)
	c.world()
	c.account()
	for i := range s.Timeline {
		c.enter(s.Timeline[i].Line, "timeline[%d].", i)
		c.step(&s.Timeline[i])
	}
	c.findings.Sort()
	return c.findings.Err()
}

func (c *checker) index() {
	listed := c.catalog().Proto()
	for _, instanceType := range listed.Types {
		c.types = append(c.types, instanceType.Name)
	}
	for _, zone := range listed.Zones {
		c.zones = append(c.zones, zone.Name)
	}
	all := []*Manifests{c.Manifests}
	for i := range c.Timeline {
		all = append(all, c.Timeline[i].Apply)
	}
	for _, manifests := range all {
		for _, object := range manifests.List() {
			c.objects[Target{KindOf(object), object.GetNamespace(), object.GetName()}] = true
		}
	}
}

func (c *checker) enter(line int, format string, args ...any) {
	c.line, c.path = max(line, c.Line), fmt.Sprintf(format, args...)
}

func (c *checker) require(holds bool, field, format string, args ...any) {
	if !holds {
		c.findings = append(c.findings, manifest.Finding{
			Severity: manifest.Error, File: c.file, Line: c.line, Field: strings.TrimSuffix(c.path+field, "."), Message: fmt.Sprintf(format, args...),
		})
	}
}

func (c *checker) times(byField map[string]time.Duration) {
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		c.require(byField[field] >= 0 && byField[field] <= maxDuration, field, "must be from 0 to a year (8784h)")
	}
}

func (c *checker) oneOf(field, what, value string, valid []string) {
	if value != "" && !slices.Contains(valid, value) {
		hint := phrase.DidYouMean(value, valid)
		if hint == "" && len(valid) > 0 && len(valid) <= 8 {
			hint = "; use one of " + strings.Join(valid, ", ")
		}
		c.require(false, field, "there is no %s %q%s", what, value, hint)
	}
}

func (c *checker) settings(field string, values Settings) {
	_, err := settings.With(settings.Default(), values)
	c.require(err == nil, field, "%v", err)
}

func (c *checker) namesOf(kind, namespace string) []string {
	var names []string
	for object := range c.objects {
		if object.Kind == kind && object.Namespace == namespace {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *checker) offerings(prefix string, o Offerings) {
	c.oneOf(prefix+"instanceType", "instance type", o.InstanceType, c.types)
	c.oneOf(prefix+"zone", "zone", o.Zone, c.zones)
	c.oneOf(prefix+"capacityType", "capacity type", string(o.CapacityType), []string{string(OnDemand), string(Spot), string(Reserved)})
}

func (c *checker) nodes(prefix string, n Nodes) {
	c.offerings(prefix, n.Offerings)
	if n.Pool != "" {
		c.oneOf(prefix+"pool", "NodePool", n.Pool, c.namesOf(api.KindNodePool, ""))
	}
	c.require(n.First >= 0, prefix+"first", "must not be negative")
}

func (c *checker) world() {
	w := &c.World
	c.enter(w.Line, "world.")
	c.times(map[string]time.Duration{"boot": w.Boot, "bootJitter": w.BootJitter, "startupTaintsLast": w.StartupTaintsLast, "podStart": w.PodStart, "watchLag": w.WatchLag})
	for i := range w.Nodes {
		c.enter(w.Nodes[i].Line, "world.nodes[%d].", i)
		c.nodeRule(&w.Nodes[i])
	}
	for i := range w.Pods {
		rule := &w.Pods[i]
		c.enter(rule.Line, "world.pods[%d].", i)
		c.nodes("node.", Nodes{NodeFilter: rule.Node})
		c.times(map[string]time.Duration{"readyAfter": rule.ReadyAfter, "runFor": rule.RunFor, "stopsIn": rule.StopsIn})
		c.require(rule.ExitCode >= 0 && rule.ExitCode <= 255, "exitCode", "must be from 0 to 255")
		c.require(rule.ExitCode == 0 || rule.RunFor > 0, "exitCode", "needs runFor, to say when the pod exits")
	}
	c.enter(w.Cloud.Line, "world.cloud.")
	c.times(map[string]time.Duration{"listingDelay": w.Cloud.ListingDelay, "terminationTime": w.Cloud.TerminationTime})
	c.require(w.Cloud.LostReplies >= 0, "lostReplies", "must not be negative")
	for _, capacityType := range slices.Sorted(maps.Keys(w.Cloud.Quotas)) {
		c.oneOf("quotas", "capacity type", string(capacityType), []string{string(OnDemand), string(Spot)})
		c.require(w.Cloud.Quotas[capacityType] >= 0, "quotas", "must not be negative")
	}
	for i, shortage := range w.Cloud.Shortages {
		c.enter(shortage.Line, "world.cloud.shortages[%d].", i)
		c.offerings("", shortage.Offerings)
		c.times(map[string]time.Duration{"from": shortage.From, "until": shortage.Until})
		c.require(shortage.Until == 0 || shortage.Until > shortage.From, "until", "must be later than from")
		c.require(shortage.Spare >= 0, "spare", "must not be negative")
	}
}

func (c *checker) nodeRule(rule *NodeRule) {
	c.nodes("", rule.Nodes)
	c.times(map[string]time.Duration{"boot": rule.Boot})
	c.require(rule.Boot != 0 || rule.NeverJoins || rule.KeepStartupTaints || len(rule.Allocatable) > 0 || rule.Taint != nil || rule.Cordon != nil,
		"", "does nothing; give boot, neverJoins, keepStartupTaints, allocatable, taint or cordon")
	for _, name := range slices.Sorted(maps.Keys(rule.Allocatable)) {
		if !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			c.oneOf("allocatable", "resource", string(name), []string{"cpu", "memory", "pods", "ephemeral-storage"})
		}
		c.require(new(rule.Allocatable[name]).Sign() >= 0, "allocatable", "%s must not be negative", name)
	}
	if taint := rule.Taint; taint != nil {
		c.require(len(content.IsLabelKey(taint.Key)) == 0, "taint.key", "%q is not a valid key", taint.Key)
		c.oneOf("taint.effect", "effect", string(taint.Effect),
			[]string{string(corev1.TaintEffectNoSchedule), string(corev1.TaintEffectPreferNoSchedule), string(corev1.TaintEffectNoExecute)})
		c.times(map[string]time.Duration{"taint.after": taint.After, "taint.for": taint.For})
	}
	if rule.Cordon != nil {
		c.times(map[string]time.Duration{"cordon.after": rule.Cordon.After})
	}
}

func (c *checker) step(s *Step) {
	c.require(s.At >= 0 && (s.At <= c.Duration || c.Duration <= 0), "at", "%v is not within the scenario's duration, %v", s.At, c.Duration)
	c.require(s.Every == 0 || s.Every >= time.Second && s.Every <= maxDuration, "every", "must be from 1s to a year (8784h)")
	c.require(s.Times == 0 || s.Times > 0 && s.Every > 0, "times", "must be above 0, and needs every")
	c.require(s.Validate == nil || s.Apply != nil, "validate", "belongs with apply")
	var all, given []string
	action := func(name string, set bool, check func()) {
		if all = append(all, name); set {
			given = append(given, name)
			check()
		}
	}
	action("apply", s.Apply != nil, func() {
		c.require(len(s.Apply.Objects) > 0, "apply", "holds no object of a kind that the simulator knows")
	})
	action("scale", s.Scale != nil, func() { c.scale(s.Scale) })
	action("rollout", s.Rollout != "", func() { c.ref("rollout", s.Rollout, "Deployment", "StatefulSet", "DaemonSet") })
	action("delete", s.Delete != "", func() { c.ref("delete", s.Delete) })
	action("deleteClaims", s.DeleteClaims != nil, func() { c.nodes("deleteClaims.", *s.DeleteClaims) })
	action("deleteNodes", s.DeleteNodes != nil, func() { c.nodes("deleteNodes.", *s.DeleteNodes) })
	action("restart", s.Restart != nil, func() {
		c.settings("restart.settings", s.Restart.Settings)
		c.times(map[string]time.Duration{"restart.downFor": s.Restart.DownFor})
	})
	action("interrupt", s.Interrupt != nil, func() {
		c.nodes("interrupt.", s.Interrupt.Nodes)
		c.oneOf("interrupt.notice", "notice", string(s.Interrupt.Notice),
			[]string{string(SpotWarning), string(RebalanceAdvice), string(ScheduledChange), string(Stopping), string(Terminating),
				string(InstanceImpaired), string(SystemImpaired), string(Retirement)})
		c.times(map[string]time.Duration{"interrupt.for": s.Interrupt.For})
		c.require(s.Interrupt.For == 0 || state.IsFinding(s.Interrupt.Notice.Kind()), "interrupt.for", "only instance-impaired, system-impaired and retirement can end")
	})
	action("notReady", s.NotReady != nil, func() {
		c.nodes("notReady.", s.NotReady.Nodes)
		c.times(map[string]time.Duration{"notReady.for": s.NotReady.For})
	})
	action("newImage", s.NewImage, func() {})
	action("rotateCA", s.RotateCA, func() {})
	action("price", s.Price != nil, func() {
		c.offerings("price.", s.Price.Offerings)
		c.require(s.Price.USD >= 1e-6 && s.Price.USD <= maxUSD, "price.usd", "must be given, above 0 and at most %d", maxUSD)
		c.require(s.Price.CapacityType != Reserved, "price.capacityType", "an instance in a reservation has no price of its own")
	})
	c.cloudStep(s, action)
	c.require(len(given) > 0, "", "has no action; give one of %s (as {} if it needs no details)", strings.Join(all, ", "))
	c.require(len(given) < 2, "", `has several actions (%s); begin each step with "- "`, strings.Join(given, ", "))
}

func (c *checker) scale(s *Scale) {
	c.ref("scale.object", s.Object, "Deployment", "StatefulSet", "ReplicaSet", api.KindNodePool)
	c.require((s.Replicas == nil) != (s.By == 0), "scale", "needs either replicas or by")
	c.require(s.Replicas == nil || *s.Replicas >= 0 && *s.Replicas <= manifest.MaxPods, "scale.replicas", "must be from 0 to %d", manifest.MaxPods)
	c.require(s.By >= -manifest.MaxPods && s.By <= manifest.MaxPods, "scale.by", "must be at most %d either way", manifest.MaxPods)
}

func (c *checker) ref(field string, ref Ref, allowed ...string) {
	target, err := ref.Parse()
	switch {
	case err != nil:
		c.require(false, field, "%v", err)
	case len(allowed) > 0 && !slices.Contains(allowed, target.Kind):
		c.require(false, field, "works on a %s, not a %s", strings.Join(allowed, " or "), target.Kind)
	case target.Kind == "PriorityClass" || target.Kind == "RuntimeClass":
		c.require(false, field, "the simulator cannot take a %s out of force; apply another in its place", target.Kind)
	case c.objects[target], target.Kind == "Pod", target.Kind == "PersistentVolumeClaim":
		// Controllers make pods and claims that no manifest names.
	default:
		c.oneOf(field, target.Kind, target.Name, c.namesOf(target.Kind, target.Namespace))
	}
}
