package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// busyTime is how long demand changes and faults strike.
const busyTime = 30 * time.Minute

// slowBoot is within the default time-outs.
const slowBoot = 12 * time.Minute

// A machineType is one of the made-up catalog.
type machineType struct {
	name      string
	cpus, gib int64
	usd       float64
}

// Two of them cost the same, so that there are ties to break.
var machineTypes = []machineType{
	{"s2", 2, 8, 0.1}, {"t2", 2, 8, 0.1}, {"c4", 4, 8, 0.17}, {"m4", 4, 16, 0.19}, {"m8", 8, 32, 0.37},
}

func typeNamed(name string) machineType {
	return machineTypes[slices.IndexFunc(machineTypes, func(t machineType) bool { return t.name == name })]
}

const (
	foreignNode = "foreign"
	// daemonMillis is what the DaemonSet asks of each node.
	daemonMillis = 100
	// The nodes of these versions of a pool never join, and crash the first workload.
	deaf, sick = "deaf", "sick"
	sickApp    = "app-0"
	lateDaemon = "late-agent"
)

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit))).Truncate(time.Millisecond)
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// sometimes gives the text once in n times.
func (d dice) sometimes(n int, text string) string {
	if d.oneIn(n) {
		return text
	}
	return ""
}

// A generator writes a scenario as a user would.
type generator struct {
	dice
	// bad decides the bad days, so that a seed without any is as it would be without them.
	bad                                      dice
	manifests, timeline, podRules, nodeRules []string
	settings                                 string
	features                                 features
	reservations, groups                     []string
}

// generate returns a scenario whose demand is constant from busyTime on.
func generate(seed uint64, f features) string {
	g := &generator{dice: newDice(seed, 100), bad: newDice(seed, 104), features: f}
	g.add("karpenter.k8s.aws/v1", "EC2NodeClass", "default", f.classSpec())
	g.manifests = append(g.manifests,
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}`,
		`{apiVersion: v1, kind: Node, metadata: {name: `+foreignNode+`, labels: {topology.kubernetes.io/zone: a, kubernetes.io/hostname: `+foreignNode+`}},
      spec: {providerID: "aws:///a/i-0foreign"}, status: {allocatable: {cpu: 1, memory: 4Gi}}}`,
		// As on EKS Auto Mode, another autoscaler's node has the finalizer that karp uses too.
		`{apiVersion: v1, kind: Node, metadata: {name: `+foreignNode+`-held, labels: {topology.kubernetes.io/zone: a}, finalizers: [karpenter.sh/termination]},
      spec: {providerID: "aws:///a/i-0held", unschedulable: true}, status: {allocatable: {cpu: 1, memory: 4Gi}}}`)
	g.add("apps/v1", "DaemonSet", "agent", template("agent", "", daemonMillis, 64, g.sometimes(2, "tolerations: [{operator: Exists}]")))
	for i := range pick(g.dice, 1, 1, 2, 3) {
		g.pool(fmt.Sprint("pool-", i), i > 0 && g.oneIn(2))
	}
	for i := range min(1+g.IntN(4), f.mostWorkloads()) {
		g.workload(fmt.Sprint("app-", i))
	}
	g.events()
	g.badDays()
	g.addFeatures()

	var types []string
	for _, t := range machineTypes {
		types = append(types, fmt.Sprintf(`{name: %s, onDemandUSD: %v, spotUSD: %.3f, zones: [a, b, c], capacity: {cpu: "%d", memory: %dGi}, allocatable: {cpu: "%[4]d", memory: %[5]dGi}}`,
			t.name, t.usd, t.usd/2, t.cpus, t.gib))
	}
	return fmt.Sprintf("duration: 24h\nseed: %d\nsettings: {reservation-taint: %t, SpotToSpotConsolidation: %t, start-before-evict: %t%s}\n", seed, g.oneIn(4), g.oneIn(3), g.bad.oneIn(2), g.settings) +
		list("catalog", types) + list("manifests", g.manifests) + list("timeline", g.timeline) +
		fmt.Sprintf("world: {pods: [%s], nodes: [%s], cloud: {reservations: [%s], placementGroups: [%s]}}\n",
			strings.Join(g.podRules, ", "), strings.Join(g.nodeRules, ", "), strings.Join(g.reservations, ", "), strings.Join(g.groups, ", "))
}

func list(key string, items []string) string {
	return key + ":\n  - " + strings.Join(items, "\n  - ") + "\n"
}

func object(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", apiVersion, kind, name, spec)
}

func (g *generator) add(apiVersion, kind, name, spec string) {
	g.manifests = append(g.manifests, object(apiVersion, kind, name, spec))
}

func (g *generator) at(when time.Duration, action string) {
	g.timeline = append(g.timeline, fmt.Sprintf("{at: %v, %s}", when, action))
}

func (g *generator) someTime(action string) { g.at(g.upTo(busyTime), action) }

func (g *generator) pool(name string, tainted bool) {
	budgets := pick(g.dice, `{nodes: "10%"}`, `{nodes: "1"}`, `{nodes: "2"}`, `{nodes: "50%"}`, `{nodes: "100%"}`) +
		g.sometimes(4, fmt.Sprintf(`, {nodes: "%d", reasons: [%s]}`, g.IntN(2), pick(g.dice, "Empty", "Underutilized", "Drifted"))) +
		g.sometimes(4, fmt.Sprintf(`, {nodes: "0", schedule: "*/%d * * * *", duration: %dm}`, windowEvery/time.Minute, windowLasts/time.Minute))
	outer := g.sometimes(3, "limits: {"+pick(g.dice, "cpu: 6", "cpu: 12", "cpu: 20", "nodes: 3")+"}, ") + g.sometimes(2, fmt.Sprintf("weight: %d, ", 1+g.IntN(2))) +
		fmt.Sprintf("disruption: {consolidationPolicy: %s, consolidateAfter: %s, budgets: [%s]}",
			pick(g.dice, "WhenEmpty", "WhenEmptyOrUnderutilized", "WhenEmptyOrUnderutilized", "Balanced"), pick(g.dice, "0s", "0s", "30s", "3m"), budgets)
	inner := fmt.Sprintf("nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%s]}%s]",
		g.features.capacityTypes(pick(g.dice, "on-demand", "spot", "spot, on-demand")),
		g.sometimes(2, ", {key: node.kubernetes.io/instance-type, operator: In, values: ["+pick(g.dice, "s2, t2", "c4, m4", "s2, m8")+"]}")) +
		g.sometimes(4, ", terminationGracePeriod: 4m") + g.sometimes(4, ", startupTaints: [{key: starting, effect: NoSchedule}]")
	if tainted {
		inner += ", taints: [{key: dedicated, effect: NoSchedule}]"
	}
	version := func(label, expiry string) string {
		return object("karpenter.sh/v1", "NodePool", name,
			fmt.Sprintf("%s,\n      template: {metadata: {labels: {version: %s}}, spec: {%s, expireAfter: %s}}", outer, label, inner, expiry))
	}
	// Expiry launches nodes for ever, so it ends with the edit that makes the pool's nodes drift.
	expiry := pick(g.dice, "Never", "Never", "Never", "12m")
	g.manifests = append(g.manifests, version("one", expiry))
	if expiry != "Never" || g.oneIn(4) {
		g.someTime("apply: [" + version("two", "Never") + "]")
	}
	if g.bad.oneIn(3) {
		g.at(g.bad.upTo(busyTime/2), "apply: ["+version(pick(g.bad, deaf, sick, sick), "Never")+"]")
		g.at(busyTime-g.bad.upTo(busyTime/4), "apply: ["+version("mended", "Never")+"]")
	}
}

func template(app, annotations string, millis, mebibytes int, podSpec string) string {
	return fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}, annotations: {%s}},\n"+
		"      spec: {containers: [{name: main, image: x, resources: {requests: {cpu: %dm, memory: %dMi}}}], %s}}", app, annotations, millis, mebibytes, podSpec)
}

func (g *generator) workload(name string) {
	selector := "labelSelector: {matchLabels: {app: " + name + "}}"
	zoneSpread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, " + selector + "}]"
	podSpec := g.sometimes(3, "tolerations: [{key: dedicated, operator: Exists}], ") + pick(g.dice, "", "", "", "",
		"nodeSelector: {topology.kubernetes.io/zone: b}", "nodeSelector: {karpenter.sh/capacity-type: on-demand}",
		zoneSpread, zoneSpread+`, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [`+
			`{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [`+foreignNode+`]}]}]}}}`,
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, "+selector+"}]}}")
	spec := fmt.Sprintf("replicas: %d, ", g.IntN(6)) + template(name, g.sometimes(4, `karpenter.sh/do-not-disrupt: "true"`),
		pick(g.dice, 250, 500, 900, 900, 1500, 3000), pick(g.dice, 256, 1024, 3072), podSpec)
	kind := pick(g.dice, "Deployment", "Deployment", "Deployment", "StatefulSet")
	if kind == "StatefulSet" {
		spec += ", podManagementPolicy: Parallel, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	}
	g.add("apps/v1", kind, name, spec)
	if g.oneIn(2) {
		g.add("policy/v1", "PodDisruptionBudget", name, "selector: {matchLabels: {app: "+name+"}}, "+
			pick(g.dice, "maxUnavailable: 1", "maxUnavailable: 1", "maxUnavailable: 50%", "minAvailable: 1", "maxUnavailable: 0"))
	}
	if g.oneIn(3) {
		g.podRules = append(g.podRules, fmt.Sprintf("{name: %s, readyAfter: %ds, stopsIn: %ds}", name, g.IntN(40), 1+g.IntN(30)))
	}
	for range 1 + g.IntN(4) {
		g.someTime(fmt.Sprintf("scale: {object: %s/%s, replicas: %d}", kind, name, pick(g.dice, 0, 1, 2, 3, 5, 8)))
	}
	if g.oneIn(5) {
		g.someTime("rollout: " + kind + "/" + name)
	}
}

// events adds what operators do, and brief jobs that must not be disturbed. These land on nodes at any moment.
func (g *generator) events() {
	for _, action := range []string{"newImage: true", "delete: node/" + foreignNode + "-held", "deleteClaims: {first: 1}", "deleteNodes: {pool: pool-0, first: 1}"} {
		if g.oneIn(5) {
			g.someTime(action)
		}
	}
	if g.oneIn(2) {
		every := 40*time.Second + g.upTo(2*time.Minute)
		g.podRules = append(g.podRules, fmt.Sprintf("{name: job, runFor: %ds}", 10+g.IntN(30)))
		g.at(g.upTo(busyTime/2), fmt.Sprintf(`every: %v, times: %d, apply: [{apiVersion: v1, kind: Pod,
      metadata: {generateName: job-, annotations: {karpenter.sh/do-not-disrupt: "true"}},
      spec: {restartPolicy: Never, containers: [{name: main, image: x, resources: {requests: {cpu: 1100m, memory: 64Mi}}}]}}]`, every, int(busyTime/2/every)))
	}
}

// badDays adds what the edits of pools need, slow boots, a tight pool, and a DaemonSet for which full nodes have no room.
func (g *generator) badDays() {
	g.nodeRules = append(g.nodeRules, "{labels: {version: "+deaf+"}, neverJoins: true}")
	g.podRules = append([]string{"{name: " + sickApp + ", node: {labels: {version: " + sick + "}}, runFor: 2s, exitCode: 1}", "{name: urgent, runFor: 1m}"}, g.podRules...)
	if g.bad.oneIn(6) {
		g.nodeRules = append(g.nodeRules, fmt.Sprintf("{instanceType: %s, boot: %v}", pick(g.bad, machineTypes...).name, slowBoot))
	} else if g.bad.oneIn(2) {
		// With the default, nodes that never join would not be given up in time for the guard to act.
		g.settings = ", registration-timeout: 2m"
	}
	if g.bad.oneIn(5) {
		g.tightPool()
	}
	if g.bad.oneIn(4) {
		g.at(g.bad.upTo(busyTime), "apply: ["+object("apps/v1", "DaemonSet", lateDaemon, template(lateDaemon, "", 450, 64, "tolerations: [{operator: Exists}]"))+"]")
	}
}

// tightPool adds the heaviest pool, whose one node is its limit. That node is deleted under pods that can run nowhere else,
// or becomes too large for pods that could go to a lighter pool.
func (g *generator) tightPool() {
	g.add("karpenter.sh/v1", "NodePool", "tight", `weight: 9, limits: {nodes: 1}, disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "1"}]},
      template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, taints: [{key: dedicated, effect: NoSchedule}],
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}`)
	podSpec, action := "tolerations: [{key: dedicated, operator: Exists}]", "scale: {object: Deployment/crowd, replicas: 2}"
	if g.bad.oneIn(2) {
		podSpec, action = podSpec+", nodeSelector: {"+poolLabel+": tight}", "deleteNodes: {pool: tight, first: 1}"
	}
	g.add("apps/v1", "Deployment", "crowd", "replicas: 8, "+template("crowd", "", 750, 256, podSpec))
	g.add("policy/v1", "PodDisruptionBudget", "crowd", "selector: {matchLabels: {app: crowd}}, maxUnavailable: 1")
	g.at(g.bad.upTo(busyTime), action)
}
