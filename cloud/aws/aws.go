// Package aws is the cloud of EC2. Credentials, region and endpoints come from the SDK's usual settings.
package aws

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/middleware"
	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	"github.com/karp-sh/karp/cloud/aws/internal/inventory"
	"github.com/karp-sh/karp/cloud/aws/internal/provider"
	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/settings"
)

// tryTimeout bounds one try of a call. A long poll of the queue takes 20 seconds.
const tryTimeout = 45 * time.Second

// New makes the provider for the cluster that kube reaches. fence is asked before each request that
// changes anything, retries included, and its error stops the request.
func New(ctx context.Context, run *settings.Run, kube *rest.Config, fence func() error) (cloud.Provider, error) {
	if run.ClusterName == "" {
		return nil, errors.New("--cluster-name (CLUSTER_NAME) is required on AWS")
	}
	clusterConfig, err := cluster.ConfigOf(run, kube)
	if err != nil {
		return nil, err
	}
	sdkConfig, err := loadConfig(ctx, "")
	if err != nil {
		return nil, err
	}
	return provider.New(account.New(sdkConfig, run.ClusterName, account.RealClock(), fence), provider.Config{
		Cluster:     clusterConfig,
		Overheads:   machine.Overheads{VMMemoryPPM: int64(math.Round(run.VMMemoryOverheadPercent * 1e6)), ReservedENIs: int64(run.ReservedENIs)},
		Queue:       run.InterruptionQueue,
		IsolatedVPC: run.IsolatedVPC,
		NoDryRuns:   run.DisableDryRun,

		NoReservations: !run.Settings.GetReservedCapacity(),
		ImageLife:      run.AMIRefreshInterval, SubnetLife: run.SubnetRefreshInterval,
	}), nil
}

// ReadCatalog reads the types, zones and prices of the account in a region, or in the SDK's if that is
// empty. If only prices could not be read, it returns a catalog as well as the error. progress is
// told how many calls have been made, by one goroutine at a time.
func ReadCatalog(ctx context.Context, region string, progress func(calls int64)) (*catalog.Catalog, error) {
	sdkConfig, err := loadConfig(ctx, region)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	var calls int64
	sdkConfig.APIOptions = append(sdkConfig.APIOptions, func(*middleware.Stack) error {
		mutex.Lock()
		defer mutex.Unlock()
		calls++
		progress(calls)
		return nil
	})
	readOnly := func() error { return errors.New("reading a catalog changes nothing") }
	return inventory.New(account.New(sdkConfig, "", account.RealClock(), readOnly), machine.DefaultOverheads(), false).Refresh(ctx)
}

func loadConfig(ctx context.Context, region string) (sdk.Config, error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithAppID("karp"),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(tryTimeout)))
	if err != nil {
		return loaded, fmt.Errorf("reading the AWS settings: %w", err)
	}
	if loaded.Region == "" {
		return loaded, errors.New("no AWS region is set: set AWS_REGION")
	}
	return loaded, nil
}
