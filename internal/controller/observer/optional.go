package observer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// optionalPeriod is how often karp looks whether a missing CRD or right has come.
	optionalPeriod = 10 * time.Second
	// refusedGrace is how long the objects last seen stand once their listing is forbidden. A refusal
	// may pass, as while roles are replaced, and must not cost the buffers their nodes.
	refusedGrace = 5 * time.Minute
)

// awaitReadable returns once nothing but a passing error may keep an optional kind from being followed, and reports
// whether ctx is still live. Until then the kind counts as listed, since waiting for it would stop all scaling,
// and as empty once its CRD is found missing or refusedGrace is over.
func (f *follower) awaitReadable(ctx context.Context) bool {
	told, emptied, graceEnds := "", false, time.Now().Add(refusedGrace)
	for {
		err := f.probe(ctx)
		lack := lackBehind(err, f.kind)
		if lack == "" && told == "" {
			return true
		}
		if err == nil {
			return f.submit(ctx, f.health("")) == nil
		}
		var inputs []intake.Input
		if lack != "" && lack != told {
			inputs = append(inputs, f.health(lack))
		}
		switch {
		case !emptied && (apierrors.IsNotFound(err) || time.Now().After(graceEnds)):
			inputs, emptied = append(inputs, intake.ListBegin{Kind: f.kind}, intake.ListEnd{Kind: f.kind}), true
		case told == "":
			// An end without a beginning removes nothing.
			inputs = append(inputs, intake.ListEnd{Kind: f.kind})
		}
		if told = cmp.Or(lack, told); len(inputs) > 0 && f.submit(ctx, inputs...) != nil {
			return false
		}
		if !Sleep(ctx, optionalPeriod) {
			return false
		}
	}
}

// probe tries both verbs: with list alone, each listing would end in a gap, during which nothing is decided.
func (f *follower) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.client.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	position, err := meta.ListAccessor(page)
	if err != nil {
		return err
	}
	stream, err := f.client.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: position.GetResourceVersion()})
	if err == nil {
		stream.Stop()
	}
	return err
}

// lackBehind says what an operator must add, or gives "" if the error may pass by itself.
func lackBehind(err error, kind pb.ObjectKind) string {
	row := projection.KindWithID(kind)
	switch resource := row.Resource; {
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("the cluster does not serve %s/%s. Install the CRD with `kubectl apply --server-side -f %s`", resource.GroupResource(), resource.Version, row.CRDFile())
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("karp may not list and watch %s. Grant that, as the chart does for a gate in settings.featureGates", resource.GroupResource())
	default:
		return ""
	}
}

func (f *follower) health(lack string) intake.Input {
	health := &pb.CloudHealth{Operation: projection.KindWithID(f.kind).Name, Error: lack, Watch: true}
	return intake.Report{Event: &pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: health}}}
}
