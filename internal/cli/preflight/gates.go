package preflight

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// These check the features that are off until they are asked for.

// grantsOfGates lists what the gates need besides a watch.
func (in *inspection) grantsOfGates() (grants []grant) {
	for _, id := range in.engine.Kinds() {
		if kind := projection.KindWithID(id); kind != nil && kind.Listing == kinds.Optional {
			resource, without := kind.Resource.GroupResource().String(), "karp cannot write the status of a "+kind.Name
			grants = append(grants, grant{verbs: "get", resource: resource, without: without}, grant{verbs: "patch", resource: resource + "/status", without: without})
		}
	}
	if in.Settings.CapacityBuffer {
		for _, resource := range []string{"podtemplates", "deployments.apps", "replicasets.apps", "statefulsets.apps"} {
			grants = append(grants, grant{verbs: "get", resource: resource})
		}
	}
	return grants
}

// checkGatedKinds looks for a gate without its CRD, and for objects without their gate. Where the leader's gates are known, those decide.
func (in *inspection) checkGatedKinds(ctx context.Context, gatesKnown bool) {
	for i := range projection.Kinds {
		kind := &projection.Kinds[i]
		switch served := !slices.Contains(in.absent, kind.ID); {
		case kind.Listing != kinds.Optional:
		case kind.AskedFor(in.Settings) && !served:
			in.add(Warning, Karpenter, kind.Name, "its gate is on, and has no effect until the CRD is installed: run `kubectl apply --server-side -f "+kind.CRDFile()+"`")
		case !kind.AskedFor(in.Settings) && served:
			in.checkIgnored(ctx, kind, gatesKnown)
		}
	}
}

func (in *inspection) checkIgnored(ctx context.Context, kind *projection.Kind, gatesKnown bool) {
	severity := Error
	if gatesKnown {
		severity = Warning
	}
	ignoring := "karp has the gate " + kind.Name + " off, and takes no notice of these"
	list, err := in.reader.Dynamic.Resource(kind.Resource).List(ctx, metav1.ListOptions{})
	switch {
	case err == nil:
		for _, object := range list.Items {
			in.add(severity, Karpenter, kind.Name+" "+strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"), ignoring)
		}
	case !apierrors.IsNotFound(err) && !gatesKnown:
		in.add(Warning, Karpenter, kind.Name, ignoring+"; it could not look for any: "+err.Error())
	}
}

// readShifts tells the engine of zonal shifts, if the settings ask for that.
func (in *inspection) readShifts(ctx context.Context) error {
	if !in.Settings.ZonalShift {
		return nil
	}
	shifts, err := in.provider.ZoneShifts(ctx)
	if err != nil {
		in.add(Warning, AWSRights, "arc-zonal-shift:GetManagedResource", "karp would not learn of zonal shifts: "+err.Error())
		return nil
	}
	for _, shift := range shifts {
		in.add(Warning, Nodes, "zone "+shift.ZoneId, "the cluster is shifted away from it, so karp would launch and terminate nothing there")
	}
	return in.take(projection.ZoneShifts(shifts))
}

func (in *inspection) checkOverlays() {
	s := in.state()
	for name, overlay := range s.Overlays.All() {
		object := api.KindNodeOverlay + " " + name
		in.checkFlaws(Pools, object, overlay.Flaws)
		if conflict := s.OverlayConflict(name); conflict != nil {
			in.add(Warning, Pools, object, "karp would not use it: "+describe.Reason(conflict))
		}
	}
}

func (in *inspection) checkBuffers() {
	for _, b := range in.state().AllBuffers() {
		object := api.KindCapacityBuffer + " " + b.Spec.Name
		in.checkFlaws(Pods, object, b.Spec.Flaws)
		switch {
		case b.Source.GetFailure() == pb.BufferSource_FAILURE_NOT_FOUND:
			in.add(Warning, Pods, object, "karp would keep no room for it, as "+b.Source.Error)
		case b.Source.GetFailure() == pb.BufferSource_FAILURE_UNREADABLE:
			in.add(Error, Pods, object, "karp cannot read "+b.Spec.Source.Kind+" "+b.Spec.Source.Name+", which says what room to keep: "+b.Source.Error)
		case b.Lacking() > 0:
			in.add(Warning, Pods, object, "karp would find no room for "+describe.Count(b.Lacking(), "pod")+" of it")
		}
	}
}

func (in *inspection) checkFlaws(check Topic, object string, flaws []*pb.Flaw) {
	for _, flaw := range flaws {
		lead := ""
		if model.StopsUse(flaw) {
			lead = "karp would not use it: "
		}
		in.add(Warning, check, object, lead+flaw.Field+": "+flaw.Message)
	}
}
