package projection

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// SetLaunch writes a launch's stamp and its prepared request on a claim. A nil stamp or an empty
// request removes that annotation.
func SetLaunch(claim *api.NodeClaim, stamp *pb.LaunchStamp, request string) {
	annotate(claim, api.AnnotationLaunch, encode(stamp))
	annotate(claim, api.AnnotationLaunchRequest, request)
}

// Launch reads what SetLaunch wrote.
func Launch(claim *api.NodeClaim) (stamp *pb.LaunchStamp, request string) {
	return decode[pb.LaunchStamp](claim.Annotations[api.AnnotationLaunch]), claim.Annotations[api.AnnotationLaunchRequest]
}

// SetGuard mirrors the churn guard's measures on a pool, with the last request to clear them that was acted on.
func SetGuard(pool *api.NodePool, measures []*pb.Measure, cleared string) {
	annotate(pool, api.AnnotationGuardMeasures, encodeList(measures))
	annotate(pool, api.AnnotationGuardCleared, cleared)
}

// SetRollHalt mirrors the halt of a pool's roll or, given nil, its end.
func SetRollHalt(pool *api.NodePool, halt *pb.RollHalt) {
	annotate(pool, api.AnnotationRollHalt, encode(halt))
}

// Detach takes off a pod the label that its ReplicaSet selects it by. Services and PodDisruptionBudgets go on selecting it.
func Detach(pod metav1.Object, replicaSet string) {
	delete(pod.GetLabels(), model.LabelRevision)
	annotate(pod, api.AnnotationDetachedFrom, replicaSet)
}

// reattach gives a detached pod's template the owner and the label that it had, so that it stays one of its workload.
func reattach(t *pb.PodTemplate, replicaSet string) {
	if _, attached := model.Labels(t.Labels).Get(model.LabelRevision); replicaSet != "" && !attached {
		t.Detached, t.Owner = true, &pb.Owner{Kind: model.KindReplicaSet, Name: replicaSet}
		t.Labels = model.Labels(t.Labels).With(model.LabelRevision, replicaSet[strings.LastIndexByte(replicaSet, '-')+1:])
	}
}

// NodeAnnotations returns the annotations that a node takes from its claim: all but karp's own records.
func NodeAnnotations(claim *api.NodeClaim) map[string]string {
	annotations := maps.Clone(claim.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, api.AnnotationPrefix) || key == lastAppliedAnnotation
	})
	return annotations
}

// annotate sets an annotation or, given an empty value, removes it.
func annotate(object metav1.Object, key, value string) {
	switch annotations := object.GetAnnotations(); {
	case value == "":
		delete(annotations, key)
	case annotations == nil:
		object.SetAnnotations(map[string]string{key: value})
	default:
		annotations[key] = value
	}
}

type message[T any] interface {
	*T
	proto.Message
}

// encode gives "" for nil. protojson varies its spacing from build to build, so the text is compacted.
func encode[T any, M message[T]](m M) string {
	if m == nil {
		return ""
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, mustEncode(protojson.Marshal(m))); err != nil {
		panic(err)
	}
	return compact.String()
}

// mustEncode is for values that can always be encoded: they came from JSON or from the log.
func mustEncode(text []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return text
}

func encodeList[T any, M message[T]](list []M) string {
	if len(list) == 0 {
		return ""
	}
	return "[" + strings.Join(each(list, func(m *M) string { return encode(*m) }), ",") + "]"
}

// decode gives nil for text that is empty or does not parse. It skips fields that a later version added.
func decode[T any, M message[T]](text string) M {
	if text == "" {
		return nil
	}
	m := M(new(T))
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(text), m); err != nil {
		return nil
	}
	return m
}

func decodeList[T any, M message[T]](text string) []M {
	var items []json.RawMessage
	if text == "" || json.Unmarshal([]byte(text), &items) != nil {
		return nil
	}
	var list []M
	for _, item := range items {
		if m := decode[T, M](string(item)); m != nil {
			list = append(list, m)
		}
	}
	return list
}
