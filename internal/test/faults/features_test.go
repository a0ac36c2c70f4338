package faults

import (
	"fmt"
	"strings"
	"time"
)

const (
	staticPool = "fixed"
	bufferName = "spare"
	classTerms = `role: node, amiSelectorTerms: [{alias: al2023@latest}],
      subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}]`
)

var zones = []string{"a", "b", "c"}

// features are what a third of the seeds have beyond pods and pools. Their dice are their own, so that the other seeds'
// clusters do not depend on them. The zero value is none.
type features struct {
	dice
	reservations, overlays, buffer, static, shifts, partitions bool
}

func featuresOf(seed uint64) features {
	if seed%3 != 0 {
		return features{}
	}
	d := newDice(seed, 106)
	return features{d, !d.oneIn(3), d.oneIn(3), d.oneIn(2), d.oneIn(2), d.oneIn(2), d.oneIn(5)}
}

// mostWorkloads makes up for what the features' nodes and polls cost to simulate.
func (f features) mostWorkloads() int {
	if f.Rand != nil {
		return 3
	}
	return 4
}

func (f features) classSpec() string {
	spec := classTerms
	if f.reservations {
		spec += ", capacityReservationSelectorTerms: [{tags: {a: b}}]"
	}
	if f.partitions {
		spec += ", placementGroupSelector: {name: racks}"
	}
	return spec
}

// capacityTypes lets most pools share the reservations, and a few have nothing else.
func (f features) capacityTypes(plain string) string {
	if !f.reservations {
		return plain
	}
	with := "reserved, " + plain
	return pick(f.dice, with, with, with, with, with, plain, "reserved")
}

func (g *generator) addFeatures() {
	f := g.features
	for _, feature := range []struct {
		on      bool
		setting string
		add     func(dice)
	}{
		{f.reservations, "ReservedCapacity", g.addReservations}, {f.overlays, "NodeOverlay", g.addOverlays}, {f.buffer, "CapacityBuffer", g.addBuffer},
		{f.static, "StaticCapacity", g.addStaticPool}, {f.shifts, "enable-zonal-shift", g.addShifts},
	} {
		if feature.on {
			g.settings += ", " + feature.setting + ": true"
			feature.add(f.dice)
		}
	}
	if f.partitions {
		g.groups = append(g.groups, "{name: racks, strategy: partition, partitions: 3}")
	}
}

func (g *generator) addReservations(d dice) {
	for i := range 1 + d.IntN(3) {
		id, kind, count := fmt.Sprint("cr-", i), pick(d, "ordinary", "ordinary", "ordinary", "block", "interruptible"), 1+d.IntN(3)
		text := fmt.Sprintf("id: %s, kind: %s, count: %d, usedByOthers: %d, instanceType: %s, zone: %s, tags: {a: b}",
			id, kind, count, d.IntN(count), pick(d, machineTypes...).name, pick(d, zones...))
		switch {
		case kind == "block":
			// Its instances are ended half an hour before.
			text += fmt.Sprint(", ends: ", 30*time.Minute+busyTime-d.upTo(busyTime/2))
		case kind == "interruptible":
			g.at(d.upTo(busyTime), fmt.Sprintf("reclaimReservation: {id: %s, count: %d}", id, d.IntN(2)))
		case d.oneIn(4):
			g.at(d.upTo(busyTime), "cancelReservation: "+id)
		}
		if d.oneIn(4) {
			g.at(d.upTo(busyTime/2), "reserve: {"+text+"}")
		} else {
			g.reservations = append(g.reservations, "{"+text+"}")
		}
		for range d.IntN(3) {
			g.at(d.upTo(busyTime), fmt.Sprintf("resizeReservation: {id: %s, %s: %d}", id, pick(d, "count", "usedByOthers"), d.IntN(4)))
		}
	}
}

func (g *generator) addOverlays(d dice) {
	overlay := func(name string) string {
		scope := pick(d, "node.kubernetes.io/instance-type, values: ["+pick(d, machineTypes...).name, "karpenter.sh/capacity-type, values: [on-demand", poolLabel+", values: [pool-0")
		return object("karpenter.sh/v1alpha1", "NodeOverlay", name,
			fmt.Sprintf("requirements: [{operator: In, key: %s]}], priceAdjustment: %q", scope, pick(d, "-60%", "-20%", "+0.3")))
	}
	g.manifests = append(g.manifests, overlay("deal"))
	// The two have the same weight, so they often conflict.
	g.at(d.upTo(busyTime), "apply: ["+overlay(pick(d, "deal", "rival"))+"]")
	if d.oneIn(3) {
		g.at(d.upTo(busyTime), "delete: nodeoverlay/deal")
	}
}

func (g *generator) addBuffer(d dice) {
	var podSpec string
	if d.oneIn(3) {
		// The buffer takes a pool's only node, and then a larger pod comes that has no other pool.
		podSpec = "tolerations: [{key: dedicated, operator: Exists}], nodeSelector: {" + poolLabel + ": scarce}"
		g.add("karpenter.sh/v1", "NodePool", "scarce", `limits: {nodes: 1}, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default},
      expireAfter: Never, taints: [{key: dedicated, effect: NoSchedule}], requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}`)
		g.at(d.upTo(busyTime), "apply: ["+object("apps/v1", "Deployment", "large", template("large", "", 6000, 256, podSpec))+"]")
	}
	_, podTemplate, _ := strings.Cut(template(bufferName, "", pick(d, 500, 900, 1500), 256, podSpec), "template: ")
	g.manifests = append(g.manifests, "{apiVersion: v1, kind: PodTemplate, metadata: {name: "+bufferName+"}, template: "+podTemplate+"}")
	buffer := func() string {
		spec := fmt.Sprintf("podTemplateRef: {name: %s}, replicas: %d", bufferName, 1+d.IntN(4))
		if d.oneIn(4) {
			// It may well be a StatefulSet, and the reference then finds nothing.
			spec = "scalableRef: {kind: Deployment, name: app-0}, percentage: 50"
		}
		return object("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", bufferName, spec)
	}
	g.manifests = append(g.manifests, buffer())
	if d.oneIn(2) {
		g.at(d.upTo(busyTime), "apply: ["+buffer()+"]")
	}
	if d.oneIn(6) {
		g.at(d.upTo(busyTime), "delete: capacitybuffer/"+bufferName)
	}
}

// addStaticPool adds one whose limit is at times its replicas, and which is at times in a placement group of its own.
func (g *generator) addStaticPool(d dice) {
	const most = 3
	class, capacityTypes := "default", pick(d, "on-demand", "spot", "reserved, on-demand")
	if d.oneIn(3) {
		class = "grouped"
		g.add("karpenter.k8s.aws/v1", "EC2NodeClass", class, classTerms+", placementGroupSelector: {name: close}")
		g.groups = append(g.groups, "{name: close, strategy: "+pick(d, "cluster", "spread")+"}")
	}
	g.add("karpenter.sh/v1", "NodePool", staticPool, fmt.Sprintf(`replicas: %d, limits: {nodes: %d}, disruption: {consolidateAfter: 0s, budgets: [{nodes: %q}]},
      template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %s}, expireAfter: Never, %s
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%s]}]}}`,
		1+d.IntN(most), most+d.IntN(2), pick(d, "1", "100%"), class, d.sometimes(2, "taints: [{key: dedicated, effect: NoSchedule}],"), capacityTypes))
	for range d.IntN(3) {
		g.at(d.upTo(busyTime), fmt.Sprintf("scale: {object: nodepool/%s, replicas: %d}", staticPool, d.IntN(most+1)))
	}
	if d.oneIn(3) {
		g.at(d.upTo(busyTime), "rotateCA: true")
	}
}

func (g *generator) addShifts(d dice) {
	for range 1 + d.IntN(2) {
		zone, begins := pick(d, zones...), d.upTo(busyTime-time.Minute)
		lasts := time.Second + d.upTo(busyTime-begins-time.Second)
		if shift := fmt.Sprintf("zone: %s, cordon: %t", zone, !d.oneIn(3)); d.oneIn(2) {
			g.at(begins, fmt.Sprintf("zonalShift: {%s, for: %v}", shift, lasts))
		} else {
			g.at(begins, "zonalShift: {"+shift+", automatic: true}")
			g.at(begins+lasts, "endZonalShift: "+zone)
		}
		if d.oneIn(2) {
			g.at(begins+d.upTo(lasts), "deleteClaims: {first: 1, zone: "+zone+"}")
		}
	}
}
