package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Reason words one reason, without its pool, its count of offerings or when it began.
func Reason(r *pb.Reason) string {
	for _, word := range [...]func(*pb.Reason) string{
		placementReason, stayReason, economyReason, driftReason, careReason, wishReason, progressReason, warningReason, findingReason, supplyReason, standingReason,
	} {
		if text := word(r); text != "" {
			return Clean(text)
		}
	}
	return Clean(fmt.Sprintf("a reason that this build does not know (code %d%s%s)", r.GetCode(), phrase.With(", ", r.GetSubject()), phrase.With(", ", r.GetDetail())))
}

// Reasons words a list of reasons, each with the number of offerings that it removed, if any.
func Reasons(reasons []*pb.Reason) string {
	return strings.Join(phrase.Each(reasons, func(r *pb.Reason) string {
		cheaper := phrase.When(r.GetCheaper() > 0, fmt.Sprintf(", %d of them cheaper", r.GetCheaper()))
		return Reason(r) + phrase.When(r.GetCount() > 0, " (rules out "+Count(r.GetCount(), "offering")+cheaper+")")
	}), "; ")
}

// Refusal words why pods get no node, pool by pool. Rules are recorded in the order in which they
// narrowed a pool's offerings; the last one left nothing, so it is named first.
func Refusal(reasons []*pb.Reason) string {
	var pools []string
	byPool := map[string][]*pb.Reason{}
	for _, r := range reasons {
		if byPool[r.GetPool()] == nil {
			pools = append(pools, r.GetPool())
		}
		byPool[r.GetPool()] = append(byPool[r.GetPool()], r)
	}
	return cmp.Or(strings.Join(phrase.Each(pools, func(pool string) string {
		if pool == "" {
			return Reasons(byPool[pool])
		}
		slices.Reverse(byPool[pool])
		return "NodePool " + Clean(pool) + ": " + Reasons(byPool[pool])
	}), ". "), "no reason was recorded")
}

// TellingFirst orders a refusal's pools by how much each has to say: first those that would take the pods but for a limit
// or a shortage, and last those that are not meant for them.
func TellingFirst(reasons []*pb.Reason) []*pb.Reason {
	rank := map[string]int{}
	for _, r := range model.Decisive(reasons) {
		switch r.GetCode() {
		case pb.Reason_CODE_POOL_LIMIT, pb.Reason_CODE_CLUSTER_LIMIT, pb.Reason_CODE_UNAVAILABLE, pb.Reason_CODE_ZONE_SOLD_OUT,
			pb.Reason_CODE_GUARD_BARRED_TYPE, pb.Reason_CODE_GUARD_BACK_OFF, pb.Reason_CODE_RESERVATION_FULL, pb.Reason_CODE_RESERVATION_ENDING, pb.Reason_CODE_ZONE_SHIFTED:
			rank[r.Pool] = -1
		case pb.Reason_CODE_TAINT, pb.Reason_CODE_NODE_SELECTOR:
			rank[r.Pool] = 1
		default:
		}
	}
	return slices.SortedStableFunc(slices.Values(reasons), func(a, b *pb.Reason) int { return cmp.Compare(rank[a.GetPool()], rank[b.GetPool()]) })
}

func placementReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	amount, limit := Quantity(subject, r.GetAmount()), Quantity(subject, r.GetLimit())
	switch r.GetCode() {
	case pb.Reason_CODE_NO_POOLS:
		return "there is no NodePool"
	case pb.Reason_CODE_POOL_NOT_READY:
		return "the pool is not ready" + phrase.With(": ", subject) + phrase.With(": ", detail)
	case pb.Reason_CODE_POOL_REQUIREMENT:
		return "the pool restricts " + subject + phrase.With(" to ", detail)
	case pb.Reason_CODE_TAINT:
		return "the pod does not tolerate the taint " + subject
	case pb.Reason_CODE_NODE_SELECTOR:
		return "the pod requires " + subject + phrase.With(" ", detail)
	case pb.Reason_CODE_VOLUME_TOPOLOGY:
		return "the volume of claim " + subject + " cannot be attached everywhere" + phrase.With(": it needs ", detail)
	case pb.Reason_CODE_VOLUME_NOT_READY:
		if detail == "PersistentVolumeClaim" {
			return "volume claim " + subject + " does not exist"
		}
		return "volume claim " + subject + " is not ready" + phrase.With(": it lacks its ", detail)
	case pb.Reason_CODE_TOO_SMALL:
		return fmt.Sprintf("the pod needs %s %s", subject, amount) + phrase.When(r.GetLimit() < r.GetAmount(), ", and the roomiest type left has "+limit+" free")
	case pb.Reason_CODE_HOST_PORT:
		return "host port " + subject + " is taken" + phrase.With(" by DaemonSet ", detail)
	case pb.Reason_CODE_UNAVAILABLE:
		return "the cloud has no capacity" + phrase.With(" (", subject) + phrase.When(subject != "", ")") + phrase.When(r.GetUntilMs() != 0, ", to be tried again at "+Time(r.GetUntilMs()))
	case pb.Reason_CODE_POOL_LIMIT:
		return fmt.Sprintf("the pool's limit on %s would be passed: %s of %s in use", subject, amount, limit)
	case pb.Reason_CODE_CLUSTER_LIMIT:
		return fmt.Sprintf("the cluster-wide limit on %s would be passed: %s of %s in use", subject, amount, limit)
	case pb.Reason_CODE_NODE_SIZE_CAP:
		return fmt.Sprintf("node size is capped at %s %s", subject, limit)
	case pb.Reason_CODE_MIN_VALUES:
		return fmt.Sprintf("minValues asks for %s of %s, with only %d left", Count(r.GetLimit(), "value"), subject, r.GetAmount())
	case pb.Reason_CODE_SPREAD:
		return "the pod's topology spread over " + subject + " limits where it may go"
	case pb.Reason_CODE_AFFINITY:
		return "pod affinity requires a " + subject + " that has a matching pod"
	case pb.Reason_CODE_ANTI_AFFINITY:
		return "pod anti-affinity requires a " + subject + " that has no conflicting pod"
	case pb.Reason_CODE_GUARD_BARRED_TYPE:
		return "the churn guard bars " + subject + " for this workload" + until(r.GetUntilMs())
	case pb.Reason_CODE_GUARD_BACK_OFF:
		return "the churn guard pauses launches for this workload" + until(r.GetUntilMs())
	case pb.Reason_CODE_UNSUPPORTED_POD:
		return "the pod uses " + subject + ", which karp cannot plan for"
	case pb.Reason_CODE_PREFERENCE_DROPPED:
		return "the pod's preference for " + subject + phrase.With(" ", detail) + " could not be met and was dropped"
	case pb.Reason_CODE_PREFERENCE:
		return "the pod prefers " + subject + phrase.With(" ", detail)
	case pb.Reason_CODE_NO_ROOM_FOR_ALL:
		return "the node must hold all its pods together"
	case pb.Reason_CODE_TOO_SMALL_FOR_DAEMONS:
		return "the DaemonSets alone do not fit"
	case pb.Reason_CODE_SEARCH_BOUND:
		return "this pass used up its share of work, and the next one goes on"
	case pb.Reason_CODE_QUARANTINED:
		return subject + " made karp fail and is left out; please report this" + phrase.With(": ", detail)
	default:
		return ""
	}
}

func stayReason(r *pb.Reason) string {
	subject, amount, limit := r.GetSubject(), r.GetAmount(), r.GetLimit()
	switch r.GetCode() {
	case pb.Reason_CODE_DO_NOT_DISRUPT:
		return cmp.Or(phrase.With("pod ", subject), "the node") + " is protected by karpenter.sh/do-not-disrupt" + until(r.GetUntilMs())
	case pb.Reason_CODE_POD_BUDGET:
		return "PodDisruptionBudget " + subject + " allows no eviction" + phrase.With(" of pod ", r.GetDetail())
	case pb.Reason_CODE_SEVERAL_POD_BUDGETS:
		return "pod " + subject + " cannot be evicted, because more than one PodDisruptionBudget selects it"
	case pb.Reason_CODE_RESERVED:
		return "room on it is nominated for pods on their way"
	case pb.Reason_CODE_CONSOLIDATION_OFF:
		return "the pool's consolidateAfter is Never"
	case pb.Reason_CODE_NOT_EMPTY:
		return "it has pods, and the pool's consolidationPolicy is WhenEmpty"
	case pb.Reason_CODE_TOO_RECENT:
		return "a pod came or went within the pool's consolidateAfter of " + Duration(limit)
	case pb.Reason_CODE_POOL_BUDGET:
		return fmt.Sprintf("the pool's disruption budget%s allows %s at a time, with %d in use", phrase.With(" for ", subject), Count(limit, "node"), amount)
	case pb.Reason_CODE_PODS_HAVE_NO_PLACE:
		return "pods" + phrase.With(" of ", subject) + " would have nowhere to go" + phrase.With(", so they stay", until(r.GetUntilMs()))
	case pb.Reason_CODE_NOTHING_CHEAPER:
		return "its pods do not fit on other nodes, and no node under " + Price(limit) + " holds them"
	case pb.Reason_CODE_SAVING_TOO_SMALL:
		return fmt.Sprintf("replacing it would save %s, and a consolidation must save %s", Price(amount), Price(limit))
	case pb.Reason_CODE_SPOT_TO_SPOT_OFF:
		return "replacing one spot node with another needs the feature gate SpotToSpotConsolidation, which is off"
	case pb.Reason_CODE_TOO_FEW_SPOT_TYPES:
		return fmt.Sprintf("spot-to-spot consolidation needs %d cheaper instance types, and the pool and the pods allow %d", limit, amount)
	case pb.Reason_CODE_NOT_BALANCED:
		return "under consolidationPolicy Balanced, the saving is not worth the disruption"
	case pb.Reason_CODE_GUARD_HOLD:
		return "the churn guard keeps it" + until(r.GetUntilMs()) + ", because " + cmp.Or(subject, "its work") + " keeps coming back"
	case pb.Reason_CODE_BORN_DRIFTED:
		return "the churn guard keeps it" + until(r.GetUntilMs()) + ", because it drifted at once with no pool or class changed, and so would a replacement"
	case pb.Reason_CODE_REMOVAL_PROPOSED:
		return "karp would remove it, but only proposes in shadow mode"
	case pb.Reason_CODE_EARLIER_MOVE_FAILED:
		return "an earlier disruption did not go as planned, so none is tried" + cmp.Or(until(r.GetUntilMs()), " for now")
	case pb.Reason_CODE_LOG_DOWN:
		return "voluntary disruption is suspended while the event log cannot be written: check its disk"
	case pb.Reason_CODE_POOL_GONE:
		return phrase.Either(subject == "", "it belongs to no NodePool", "NodePool "+subject+" no longer exists")
	case pb.Reason_CODE_TOO_MANY_UNHEALTHY:
		return fmt.Sprintf("repair is suspended: the pool has %s, and at most %d may be", Count(amount, "unhealthy node"), limit)
	case pb.Reason_CODE_POOL_UNSETTLED:
		return "an earlier disruption or a scale-up in its pool has yet to settle"
	case pb.Reason_CODE_PRICE_UNKNOWN:
		return "its price is not in the catalog"
	default:
		return ""
	}
}

func economyReason(r *pb.Reason) string {
	subject, amount, limit := r.GetSubject(), r.GetAmount(), r.GetLimit()
	switch r.GetCode() {
	case pb.Reason_CODE_SIZED_FOR_POOL:
		return fmt.Sprintf("the node is sized for the pool, at up to %s, to have room for pods to come; its own pods need only %s", Price(limit), Price(amount))
	case pb.Reason_CODE_NOT_PAID_YET:
		return fmt.Sprintf("consolidating it would save %s and cost %s in disruption; ", Price(amount), Dollars(limit)) +
			phrase.Either(r.GetUntilMs() == 0, "the waste has not lasted long enough yet", "unless demand returns, the waste will have lasted long enough at "+Time(r.GetUntilMs()))
	case pb.Reason_CODE_ROLLOUT:
		return "it is left alone until the rollout of Deployment " + subject + " ends" + phrase.With(" or, if that stalls,", until(r.GetUntilMs()))
	case pb.Reason_CODE_JUST_CONSOLIDATED:
		return "a consolidation bought it or moved pods to it, and since then no pod has left and nothing cheaper has come on offer"
	case pb.Reason_CODE_PODS_WOULD_STRAND:
		return "kube-scheduler would probably leave pods" + phrase.With(" of ", subject) + " without room, and a node for them is not to be had or would not pay"
	case pb.Reason_CODE_RECENTLY_NEEDED:
		return "the pool's demand keeps coming back, and needed its room within the last " + Duration(limit) + ", so it is kept" + until(r.GetUntilMs())
	case pb.Reason_CODE_SURPLUS:
		if amount > 0 {
			return fmt.Sprintf("it is among the first to go when demand falls, as the room on the pool's other nodes adds up to %d%% of the present demand", amount)
		}
		return "it is surplus, as the room on the pool's other nodes adds up to the present demand"
	default:
		return ""
	}
}

func driftReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	switch r.GetCode() {
	case pb.Reason_CODE_POOL_DRIFT:
		return "the NodePool's " + subject + " changed"
	case pb.Reason_CODE_CLASS_DRIFT:
		if subject == model.FieldClusterCA {
			return "the cluster's certificate authority changed"
		}
		return "the EC2NodeClass's " + subject + " changed"
	case pb.Reason_CODE_REQUIREMENT_DRIFT:
		return "the pool no longer allows " + subject + cmp.Or(phrase.With("=", detail), " to be absent")
	case pb.Reason_CODE_IMAGE_DRIFT:
		return "it runs image " + subject + ", and the node class now gives " + cmp.Or(detail, "none")
	case pb.Reason_CODE_SUBNET_DRIFT:
		return "it is in subnet " + subject + ", and the node class now gives " + cmp.Or(detail, "none")
	case pb.Reason_CODE_SECURITY_GROUP_DRIFT:
		return "it has security groups " + subject + ", and the node class now gives " + cmp.Or(detail, "none")
	case pb.Reason_CODE_TYPE_GONE:
		return "instance type " + subject + " is no longer offered"
	default:
		return ""
	}
}

func progressReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	switch r.GetCode() {
	case pb.Reason_CODE_TIMED_OUT:
		return "it timed out after " + Duration(r.GetLimit())
	case pb.Reason_CODE_TAINT_REMAINS:
		return "the taint " + subject + " has not been removed"
	case pb.Reason_CODE_RESOURCE_MISSING:
		return "the node does not report " + subject + " yet: check its device plugin"
	case pb.Reason_CODE_NODE_CONDITION:
		return "the node's condition " + subject + " is " + cmp.Or(detail, "absent")
	case pb.Reason_CODE_INTERRUPTION:
		return "the cloud gave notice" + phrase.With(": ", subject)
	case pb.Reason_CODE_CALL_FAILED:
		return "the call failed" + phrase.With(": ", detail)
	case pb.Reason_CODE_REPLACEMENT_FAILED:
		return "the replacement " + subject + " did not come up"
	case pb.Reason_CODE_PODS_CHANGED:
		return "the node's pods changed after the disruption was planned"
	case pb.Reason_CODE_VOLUME_ATTACHED:
		return "volume " + subject + " is still attached"
	case pb.Reason_CODE_POD_STOPPING:
		return "pod " + subject + " was told to stop and has not yet"
	case pb.Reason_CODE_EXPIRED:
		return "it is older than its expireAfter of " + Duration(r.GetLimit())
	case pb.Reason_CODE_GRACE_PERIOD:
		own := "its terminationGracePeriod of " + Duration(r.GetLimit()) + " runs" + cmp.Or(until(r.GetUntilMs()), " out")
		return cmp.Or(phrase.When(r.GetLimit() == 0 && r.GetUntilMs() == 0, "it has no terminationGracePeriod"), own) +
			phrase.When(r.GetAmount() != 0, " (the pool now says "+Duration(r.GetAmount())+", which applies to new claims only)")
	case pb.Reason_CODE_RESERVATION_LAPSED:
		return "the pods did not come in time"
	case pb.Reason_CODE_ROOM_GONE:
		return "other pods took the room, or the node does not suit"
	case pb.Reason_CODE_RESERVATION_SURPLUS:
		return "fewer pods are waiting than room was nominated for"
	default:
		return ""
	}
}

func warningReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	switch r.GetCode() {
	case pb.Reason_CODE_DROPPED_KEY:
		return "the API server dropped " + subject + phrase.With("; ", detail)
	case pb.Reason_CODE_UNSUPPORTED_FIELD:
		return subject + " is not supported" + phrase.With(": ", detail)
	case pb.Reason_CODE_INVALID_FIELD:
		return subject + " is invalid" + phrase.With(": ", detail)
	case pb.Reason_CODE_SUSPECT_FIELD:
		return subject + " may be a mistake" + phrase.With(": ", detail)
	case pb.Reason_CODE_ZONE_WITHOUT_SUBNET:
		return model.WarningZoneWithoutSubnet.Tag("the pool names zone " + subject + ", where its node class has no subnet")
	case pb.Reason_CODE_UNDECLARED_TAINT:
		return "a new node carries the taint " + subject + ", which the pool does not declare: add it to startupTaints or taints"
	case pb.Reason_CODE_LARGER_THAN_LISTED:
		return fmt.Sprintf("%s nodes have %s %s, more than the listed %s", subject, detail, Quantity(detail, r.GetAmount()), Quantity(detail, r.GetLimit()))
	case pb.Reason_CODE_SMALLER_THAN_LISTED:
		return fmt.Sprintf("%s nodes join with %s %s, not the listed %s", subject, detail, Quantity(detail, r.GetAmount()), Quantity(detail, r.GetLimit()))
	case pb.Reason_CODE_POD_FAILED:
		return fmt.Sprintf("a pod failed on %s (%sexit code %d)", subject, phrase.When(detail != "", detail+", "), r.GetAmount())
	case pb.Reason_CODE_CORDONED:
		return subject + " was cordoned or tainted" + phrase.With(" by ", detail)
	case pb.Reason_CODE_NODE_UNUSED:
		return "the pods that " + subject + " was launched for never used it"
	case pb.Reason_CODE_NODE_NEVER_JOINED:
		return subject + " never joined the cluster"
	case pb.Reason_CODE_WORK_RETURNED:
		return "the work came back soon after " + subject + " was removed as empty"
	case pb.Reason_CODE_OPERATOR:
		return "an operator asked for it" + phrase.With(": ", subject)
	case pb.Reason_CODE_KIND_UNWATCHED:
		return "the gate " + subject + " is on and has no effect" + phrase.With(": ", detail)
	case pb.Reason_CODE_CLOUD_FAILING:
		return "the cloud call " + subject + " is failing" + phrase.With(": ", detail)
	default:
		return ""
	}
}
