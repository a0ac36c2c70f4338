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
	AnnotationClassHash            = "karpenter.k8s.aws/ec2nodeclass-hash"
	AnnotationClassHashVersion     = "karpenter.k8s.aws/ec2nodeclass-hash-version"
)

// HashVersion is karp's value for the two hash-version annotations. Karpenter compares hashes only
// under equal versions, so with a version that it never uses, handing a cluster over in either
// direction drifts no node.
const HashVersion = "karp-1"

// AnnotationPrefix begins every annotation that is karp's own.
const AnnotationPrefix = "karp.sh/"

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
)

// Annotations in which karp keeps what must outlive its log: two on NodePools, the rest on NodeClaims.
const (
	AnnotationGuardMeasures = AnnotationPrefix + "guard-measures"
	AnnotationGuardCleared  = AnnotationPrefix + "guard-cleared"

	AnnotationPoolHashes    = AnnotationPrefix + "pool-hashes"
	AnnotationClassHashes   = AnnotationPrefix + "class-hashes"
	AnnotationPlanned       = AnnotationPrefix + "planned"
	AnnotationReserved      = AnnotationPrefix + "reserved"
	AnnotationLaunch        = AnnotationPrefix + "launch"
	AnnotationLaunchRequest = AnnotationPrefix + "launch-request"
)
