package main

import (
	"context"
	"errors"

	"github.com/awslabs/operatorpkg/serrors"
	"github.com/go-logr/zapr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// noListener is controller-runtime's address for a server that is off.
const noListener = "0"

// newOperator stands in for Karpenter's own constructor, which listens on every interface.
func newOperator(ctx context.Context, forLease *rest.Config) (*operator.Operator, error) {
	settings := options.FromContext(ctx)
	logger := serrors.NewLogger(zapr.NewLogger(logging.NewLogger(ctx, "controller")))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	config := rest.CopyConfig(forLease)
	config.QPS, config.Burst, config.UserAgent = float32(settings.KubeClientQPS), settings.KubeClientBurst, operator.AppName
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	nodeLeases := cache.ByObject{Field: fields.OneTermEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)}
	m, err := manager.New(config, manager.Options{
		Metrics: server.Options{BindAddress: noListener}, HealthProbeBindAddress: noListener,
		LeaderElection: !settings.DisableLeaderElection, LeaderElectionConfig: forLease,
		LeaderElectionID: settings.LeaderElectionName, LeaderElectionNamespace: settings.LeaderElectionNamespace,
		Cache:       cache.Options{ByObject: map[client.Object]cache.ByObject{&coordinationv1.Lease{}: nodeLeases}},
		Logger:      logging.IgnoreDebugEvents(logger),
		BaseContext: func() context.Context { return log.IntoContext(ctx, logger) },
	})
	if err != nil {
		return nil, err
	}
	recorder := m.GetEventRecorderFor(operator.AppName) //nolint:staticcheck // Karpenter takes only the older kind.
	return &operator.Operator{
		Manager: m, KubernetesInterface: typed, EventRecorder: events.NewRecorder(recorder),
		Clock: clock.RealClock{}, InstanceTypeStore: nodeoverlay.NewInstanceTypeStore(),
	}, addIndexes(ctx, m.GetFieldIndexer())
}

// addIndexes adds the fields that the core's controllers list by.
func addIndexes(ctx context.Context, to client.FieldIndexer) error {
	return errors.Join(
		index(ctx, to, "spec.nodeName", func(p *corev1.Pod) string { return p.Spec.NodeName }),
		index(ctx, to, "spec.nodeName", func(a *storagev1.VolumeAttachment) string { return a.Spec.NodeName }),
		index(ctx, to, "spec.providerID", func(n *corev1.Node) string { return n.Spec.ProviderID }),
		index(ctx, to, "status.providerID", func(c *v1.NodeClaim) string { return c.Status.ProviderID }),
		indexClass(ctx, to, "spec", func(c *v1.NodeClaim) *v1.NodeClassReference { return c.Spec.NodeClassRef }),
		indexClass(ctx, to, "spec.template.spec", func(p *v1.NodePool) *v1.NodeClassReference { return p.Spec.Template.Spec.NodeClassRef }),
	)
}

type object[T any] interface {
	*T
	client.Object
}

func index[T any, P object[T]](ctx context.Context, to client.FieldIndexer, field string, value func(P) string) error {
	return to.IndexField(ctx, P(new(T)), field, func(o client.Object) []string { return []string{value(o.(P))} })
}

func indexClass[T any, P object[T]](ctx context.Context, to client.FieldIndexer, parent string, class func(P) *v1.NodeClassReference) error {
	return errors.Join(
		index(ctx, to, parent+".nodeClassRef.group", func(o P) string { return class(o).Group }),
		index(ctx, to, parent+".nodeClassRef.kind", func(o P) string { return class(o).Kind }),
		index(ctx, to, parent+".nodeClassRef.name", func(o P) string { return class(o).Name }),
	)
}
