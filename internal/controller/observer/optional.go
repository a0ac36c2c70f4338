package observer

import (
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

// optionalPeriod is how often karp looks whether a missing CRD or right has come.
const optionalPeriod = 10 * time.Second

// awaitReadable returns once nothing but a passing error may keep an optional kind from being followed, and reports
// whether ctx is still live. Until then the kind counts as empty, since waiting for it would stop all scaling.
func (f *follower) awaitReadable(ctx context.Context) bool {
	for told := ""; ; {
		err := f.probe(ctx)
		lack := lackBehind(err, f.kind)
		var inputs []intake.Input
		switch {
		case lack == "" && told == "":
			return true
		case err == nil:
			return f.submit(ctx, f.health("")) == nil
		case told == "":
			inputs = []intake.Input{f.health(lack), intake.ListBegin{Kind: f.kind}, intake.ListEnd{Kind: f.kind}}
		case lack != "" && lack != told:
			inputs = []intake.Input{f.health(lack)}
		}
		if len(inputs) > 0 {
			if told = lack; f.submit(ctx, inputs...) != nil {
				return false
			}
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
	resource := projection.KindWithID(kind).Resource
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("the cluster does not serve %s/%s. Install the CRD with `kubectl apply --server-side -f deploy/crds`", resource.GroupResource(), resource.Version)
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
