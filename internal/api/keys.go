package api

// Finalizers. They are Karpenter's, so that either controller can finish what the other began.
const (
	// Finalizer holds a Node or NodeClaim until its instance is gone.
	Finalizer = "karpenter.sh/termination"
	// ClassFinalizer holds an EC2NodeClass until no claim uses it.
	ClassFinalizer = "karpenter.k8s.aws/termination"
)

// Annotations that karp shares with Karpenter.
const (
	AnnotationDoNotDisrupt         = "karpenter.sh/do-not-disrupt"
	AnnotationPoolHash             = "karpenter.sh/nodepool-hash"
	AnnotationPoolHashVersion      = "karpenter.sh/nodepool-hash-version"
	AnnotationTerminationTimestamp = "karpenter.sh/nodeclaim-termination-timestamp"
	AnnotationMinValuesRelaxed     = "karpenter.sh/nodeclaim-min-values-relaxed"
	AnnotationPriceOverlaid        = "karpenter.sh/price-overlay-applied"
	AnnotationCapacityOverlaid     = "karpenter.sh/capacity-overlay-applied"
	AnnotationInstanceProfile      = "karpenter.k8s.aws/instance-profile-name"
	AnnotationClassHash            = "karpenter.k8s.aws/ec2nodeclass-hash"
	AnnotationClassHashVersion     = "karpenter.k8s.aws/ec2nodeclass-hash-version"
	// Karpenter tags a claim's instance again unless both of these are "true".
	AnnotationTagged            = "karpenter.k8s.aws/tagged"
	AnnotationClusterNameTagged = "compatibility.karpenter.k8s.aws/cluster-name-tagged"
)

// HashVersion is karp's value for the two hash-version annotations. Karpenter compares hashes only
// under equal versions, so with a version that it never uses, handing a cluster over in either
// direction drifts no node.
const HashVersion = "karp-1"

// AnnotationPrefix begins every annotation that is karp's own.
const AnnotationPrefix = "karp.sh/"

// AnnotationIgnoreWarnings lists the warnings that an object of any kind silences, by name.
const AnnotationIgnoreWarnings = AnnotationPrefix + "ignore-warnings"

// Annotations that operators set on a NodePool.
const (
	// AnnotationBudgetTimeZone names the IANA zone of the budgets' schedules.
	AnnotationBudgetTimeZone = AnnotationPrefix + "budget-time-zone"
	// AnnotationGracefulExpiry, if "true", makes expiry respect budgets and replace first.
	AnnotationGracefulExpiry = AnnotationPrefix + "graceful-expiry"
	// AnnotationEvictionPrice overrides the setting eviction-price for one pool.
	AnnotationEvictionPrice = AnnotationPrefix + "eviction-price"
	// AnnotationClearGuard lifts the churn guard's measures once for each new value.
	AnnotationClearGuard = AnnotationPrefix + "clear-guard"
	// AnnotationResumeRoll has a halted roll go on, once for each new value.
	AnnotationResumeRoll = AnnotationPrefix + "resume-roll"
	// AnnotationMinOnDemand is the least percentage of the pool's CPUs that is on-demand.
	AnnotationMinOnDemand = AnnotationPrefix + "min-on-demand-percent"
	// AnnotationMinSize is the least capacity that the pool keeps, such as cpu=16,nodes=2.
	AnnotationMinSize = AnnotationPrefix + "min-size"
	// AnnotationNodeCost is the dollars an hour that each node costs beside its instance.
	AnnotationNodeCost = AnnotationPrefix + "node-cost"
)

// Annotations in which karp keeps what must outlive its log: three on NodePools, one on pods, the rest on NodeClaims.
const (
	AnnotationGuardMeasures = AnnotationPrefix + "guard-measures"
	AnnotationGuardCleared  = AnnotationPrefix + "guard-cleared"
	AnnotationRollHalt      = AnnotationPrefix + "roll-halt"

	// AnnotationDetachedFrom names the ReplicaSet that karp has taken a pod from.
	AnnotationDetachedFrom = AnnotationPrefix + "detached-from"

	AnnotationPoolHashes    = AnnotationPrefix + "pool-hashes"
	AnnotationClassHashes   = AnnotationPrefix + "class-hashes"
	AnnotationPlanned       = AnnotationPrefix + "planned"
	AnnotationReserved      = AnnotationPrefix + "reserved"
	AnnotationLaunch        = AnnotationPrefix + "launch"
	AnnotationLaunchRequest = AnnotationPrefix + "launch-request"
)
