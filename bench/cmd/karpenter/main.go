// Command karpenter runs Karpenter's controllers and its AWS provider for `make bench-live` and `make parity`.
// It takes Karpenter's flags, listens on no port, and refuses a cluster or a cloud that is not on loopback.
package main

import (
	"context"
	"fmt"
	"os"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awscloud "github.com/aws/karpenter-provider-aws/pkg/cloudprovider"
	"github.com/aws/karpenter-provider-aws/pkg/cloudprovider/registrationhooks"
	awscontrollers "github.com/aws/karpenter-provider-aws/pkg/controllers"
	awsoperator "github.com/aws/karpenter-provider-aws/pkg/operator"
	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func main() {
	if err := run(injection.WithOptionsOrDie(context.Background(), options.Injectables...)); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context) error {
	config, err := loopbackConfig()
	if err != nil {
		return err
	}
	core, err := newOperator(ctx, config)
	if err != nil {
		return err
	}
	awsv1.CapacityReservationsEnabled = options.FromContext(ctx).FeatureGates.ReservedCapacity
	ctx, aws := awsoperator.NewOperator(ctx, core)
	for _, c := range allControllers(ctx, aws) {
		if err := c.Register(ctx, core.Manager); err != nil {
			return fmt.Errorf("registering %T: %w", c, err)
		}
	}
	return core.Manager.Start(ctx)
}

// allControllers leaves out none that Karpenter's release runs, so that its CPU and requests are all counted.
func allControllers(ctx context.Context, aws *awsoperator.Operator) []controller.Controller {
	kube, events, types := aws.GetClient(), aws.EventRecorder, aws.InstanceTypeStore
	metered := metrics.Decorate(awscloud.New(aws.InstanceTypesProvider, aws.InstanceProvider, events, kube, aws.AMIProvider,
		aws.SecurityGroupProvider, aws.CapacityReservationProvider, aws.PlacementGroupProvider, types, aws.CABundle))
	cloud := overlay.Decorate(metered, kube, types)
	hook := controllers.WithRegistrationHook(registrationhooks.NewPlacementGroupRegistrationHook(aws.InstanceProvider))

	ofCore := controllers.NewControllers(ctx, aws.Manager, aws.Clock, kube, events, cloud, metered, state.NewCluster(aws.Clock, kube, cloud), types, hook)
	ofAWS := awscontrollers.NewControllers(ctx, aws.Manager, aws.Config, aws.Clock, aws.EC2API, kube, events,
		aws.UnavailableOfferingsCache, aws.SSMCache, aws.ValidationCache, aws.RecreationCache, cloud,
		aws.SubnetProvider, aws.SecurityGroupProvider, aws.InstanceProfileProvider, aws.InstanceProvider, aws.PricingProvider,
		aws.AMIProvider, aws.LaunchTemplateProvider, aws.VersionProvider, aws.InstanceTypesProvider, aws.CapacityReservationProvider,
		aws.PlacementGroupProvider, aws.AMIResolver, aws.ZonalShiftProvider, aws.InstanceStatusProvider, aws.CABundle)
	return append(ofCore, ofAWS...)
}
