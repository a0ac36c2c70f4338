// Package lint finds every mistake in some manifests that can be found without a cluster: those
// of form that the reader reports, and those of meaning.
package lint

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/cloud/aws"
	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Check returns the findings by file and line, for a controller with some settings. It is never nil.
func Check(cluster *plan.Cluster, types *catalog.Catalog, settings *pb.Settings) (manifest.Findings, error) {
	l := newLinter(cluster, types, settings)
	pools := ofKind(cluster, api.KindNodePool)
	whole := true
	for _, object := range cluster.Objects {
		switch value := object.Value.(type) {
		case *api.NodePool:
			whole = whole && !object.Faulty
			l.pool(object, value)
		case *api.EC2NodeClass:
			whole = whole && !object.Faulty
			l.class(object, value, pools)
		case *api.NodeOverlay:
			whole = whole && !object.Faulty
		case *api.CapacityBuffer:
		default:
			_, unknown := projection.IgnoredWarnings(value.GetAnnotations()[api.AnnotationIgnoreWarnings])
			l.flaws(object, unknown)
			l.annotations(object, api.AnnotationIgnoreWarnings)
			l.workload(object)
		}
	}
	l.buffers(ofKind(cluster, api.KindCapacityBuffer), cluster.Objects)
	if err := l.overlays(ofKind(cluster, api.KindNodeOverlay), types); err != nil {
		return nil, err
	}
	// With a pool in doubt, so is where a pod can go.
	if len(pools) > 0 && whole {
		if err := l.homeless(cluster); err != nil {
			return nil, err
		}
	}
	l.found.Sort()
	return l.found, nil
}

func (l *linter) homeless(cluster *plan.Cluster) error {
	// If the gate is off, the overlays have that finding.
	withOverlays := proto.CloneOf(l.settings)
	withOverlays.NodeOverlay = true
	homeless, err := cluster.FindHomeless(l.supply, withOverlays)
	for _, h := range homeless {
		l.warn(model.WarningNoPool, h.Source, specPath(h.Source), "no pool in the input can host this pod. "+h.Reason)
	}
	return err
}

func ofKind(cluster *plan.Cluster, kind string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(cluster.Objects), func(object *manifest.Object) bool { return object.Kind != kind })
}

func newLinter(cluster *plan.Cluster, types *catalog.Catalog, settings *pb.Settings) *linter {
	supply := cluster.Supply(types)
	l := &linter{
		settings: settings, supply: supply, vocabulary: poolcheck.VocabularyOf(supply.Catalog),
		hasProvisioner: slices.ContainsFunc(cluster.Objects, (*manifest.Object).WasProvisioner),
		classes:        map[string]*api.EC2NodeClassSpec{}, addressed: addressedSizes(cluster, types), given: givenLabels(cluster.Set),
		found: append(append(manifest.Findings{}, cluster.Findings...), supply.Findings...),
	}
	for _, pool := range manifest.All[*api.NodePool](cluster.Set) {
		l.pools = append(l.pools, projection.Pool(pool).Object.GetPool())
	}
	for _, class := range manifest.All[*api.EC2NodeClass](cluster.Set) {
		l.classes[class.Name] = &class.Spec
	}
	return l
}

// addressedSizes gives the classes that set maxPods the sizes that they would have without it.
func addressedSizes(cluster *plan.Cluster, types *catalog.Catalog) map[string]*pb.ClassSizes {
	all := map[string]*pb.ClassSizes{}
	for _, object := range cluster.Objects {
		if class, is := object.Value.(*api.EC2NodeClass); is && class.Spec.Kubelet != nil && class.Spec.Kubelet.MaxPods != nil {
			class = class.DeepCopy()
			class.Spec.Kubelet.MaxPods = nil
			// A class that cannot be sized has that finding already.
			all[class.Name], _ = types.Sizes(class)
		}
	}
	return all
}

type linter struct {
	settings       *pb.Settings
	pools          []*pb.Pool
	classes        map[string]*api.EC2NodeClassSpec
	supply         *plan.Supply
	vocabulary     poolcheck.Vocabulary
	hasProvisioner bool
	addressed      map[string]*pb.ClassSizes
	// given holds the label keys that the input's pools and nodes have, which a pod may well select.
	given map[string]bool
	found manifest.Findings
}

func (l *linter) warn(name model.Warning, object *manifest.Object, field, message string) {
	l.found = append(l.found, object.Warning(name, field, message)...)
}

// gate says what karp does without a feature gate that an object needs.
func (l *linter) gate(object *manifest.Object, field, name string, on bool, effect string) {
	if !on {
		l.warn(model.WarningGateOff, object, field, "without the feature gate "+name+", karp "+effect+"; if the controller has the gate, pass --feature-gates "+name+"=true")
	}
}

func (l *linter) oldAPI(object *manifest.Object) {
	if object.OldAPI != "" {
		l.warn(model.WarningOldAPI, object, "apiVersion", "a cluster that runs karp does not serve "+object.OldAPI+"; karp convert writes this as v1")
	}
}

func (l *linter) pool(object *manifest.Object, value *api.NodePool) {
	l.oldAPI(object)
	pool := projection.Pool(value).Object.GetPool()
	l.flaws(object, pool.Flaws)
	l.annotations(object, api.AnnotationBudgetTimeZone, api.AnnotationGracefulExpiry, api.AnnotationEvictionPrice, api.AnnotationClearGuard,
		api.AnnotationResumeRoll, api.AnnotationMinOnDemand, api.AnnotationMinSize, api.AnnotationNodeCost, api.AnnotationIgnoreWarnings,
		api.AnnotationGuardMeasures, api.AnnotationGuardCleared, api.AnnotationRollHalt, api.AnnotationPoolHashes)
	if model.Static(pool) {
		l.gate(object, "spec.replicas", "StaticCapacity", l.settings.StaticCapacity, "launches nothing for a pool with replicas")
	}
	class := poolcheck.FromFile(l.classes[pool.NodeClass], l.supply.Sizes[pool.NodeClass])
	for _, problem := range append(class.Check(pool, l.supply.Catalog), class.Advise(pool, l.supply.Catalog, l.addressed[pool.NodeClass])...) {
		finding := object.Finding(manifest.Error, problem.Field, problem.Message)
		if !problem.Fatal {
			finding.Severity, finding.Name = manifest.Warning, problem.Name
		}
		l.addUnlessExplained(object, finding)
	}
}

func (l *linter) class(object *manifest.Object, value *api.EC2NodeClass, pools []*manifest.Object) {
	l.oldAPI(object)
	l.flaws(object, projection.NodeClass(value).Object.GetNodeClass().Flaws)
	l.annotations(object, api.AnnotationIgnoreWarnings)
	if !object.Faulty {
		l.reservations(object, value)
		l.windows(object, &value.Spec)
		l.userData(object, value, pools)
	}
}

// userData renders a class's user data for each of its pools, whose labels and taints count towards EC2's limit.
func (l *linter) userData(object *manifest.Object, class *api.EC2NodeClass, pools []*manifest.Object) {
	const field = "spec.userData"
	warnings, err := aws.CheckUserData(class, nil)
	for _, warning := range warnings {
		l.warn(model.WarningUserData, object, field, warning)
	}
	if err != nil {
		l.found = append(l.found, object.Finding(manifest.Error, field, "karp can launch no node from this class: "+err.Error()))
		return
	}
	for _, pool := range pools {
		if value := pool.Value.(*api.NodePool); !pool.Faulty && value.Spec.Template.Spec.NodeClassRef.Name == class.Name {
			if _, err := aws.CheckUserData(class, value); err != nil {
				l.found = append(l.found, object.Finding(manifest.Error, field, "karp can launch no node for the pool "+pool.Name()+": "+err.Error()))
			}
		}
	}
}

// annotations checks the keys that look like one of karp's: a mistyped one is silently without effect.
func (l *linter) annotations(object *manifest.Object, own ...string) {
	for _, annotation := range projection.Labels(object.Value.GetAnnotations()) {
		if hint := phrase.DidYouMean(annotation.Key, own); hint != "" && !slices.Contains(own, annotation.Key) {
			l.warn(model.WarningBadAnnotation, object, "metadata.annotations["+annotation.Key+"]", "karp has no such annotation"+hint)
		}
	}
}

// flaws reports what the controller would put in a condition.
func (l *linter) flaws(object *manifest.Object, flaws []*pb.Flaw) {
	for _, flaw := range flaws {
		name := model.Warning(flaw.Name)
		// A finding has its name apart.
		finding := object.Finding(manifest.Error, flaw.Field, strings.TrimSuffix(flaw.Message, name.Tag("")))
		finding.Name = name
		switch flaw.Kind {
		case pb.Flaw_KIND_UNSUPPORTED:
			finding.Message += ", and does not use this " + object.Kind + " until that is removed"
		case pb.Flaw_KIND_DROPPED_KEY:
			finding.Severity = manifest.Warning
			finding.Message = "by the last-applied annotation, " + finding.Message
		case pb.Flaw_KIND_SUSPECT:
			finding.Severity = manifest.Warning
		default:
		}
		// The reader's rules cover all that is invalid, and say it at the very field.
		if !object.Faulty || flaw.Kind != pb.Flaw_KIND_INVALID {
			l.addUnlessExplained(object, finding)
		}
	}
}

// addUnlessExplained leaves out what may only follow from an error of form in the same part of the object.
func (l *linter) addUnlessExplained(object *manifest.Object, finding manifest.Finding) {
	if !object.Faulty || !object.ErrorNear(finding.Field) {
		l.found = append(l.found, finding)
	}
}
