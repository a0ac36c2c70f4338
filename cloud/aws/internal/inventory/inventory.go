// Package inventory keeps an account's instance types, their zones and their prices.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/ec2spec"
	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

const (
	// Types and list prices take dozens of calls to read, and change a few times a month.
	slowPeriod = 12 * time.Hour
	// The rest is read at each of the observer's polls, but not again when it retries a failed part.
	quickPeriod = 10 * time.Minute
)

// Inventory is safe for concurrent use.
type Inventory struct {
	account   *account.Account
	overheads machine.Overheads
	// noPriceList is set where the price list cannot be reached or does not cover the region.
	noPriceList bool
	latest      atomic.Pointer[catalog.Catalog]
	// Windows' prices double the calls, so they are read only once a class has needed them.
	firstWindows sync.Once
	needsWindows atomic.Bool

	refreshing sync.Mutex
	specs      reading[map[string]described]
	zones      reading[map[string][]string]
	zoneIDs    reading[map[string]string]
	onDemand   reading[map[string]int64]
	windows    reading[map[string]int64]
	spot       reading[map[place]int64]
}

type described struct {
	spec machine.Spec
	spot bool
}

type place struct{ instanceType, zone string }

// reading is the last good result of one call.
type reading[T any] struct {
	value T
	at    time.Time
}

func (r *reading[T]) refresh(ctx context.Context, now time.Time, period time.Duration, read func(context.Context) (T, error)) error {
	if !r.at.IsZero() && now.Sub(r.at) < period {
		return nil
	}
	value, err := read(ctx)
	if err == nil {
		r.value, r.at = value, now
	}
	return err
}

// New makes an inventory that has read nothing yet.
func New(a *account.Account, overheads machine.Overheads, isolatedVPC bool) *Inventory {
	return &Inventory{account: a, overheads: overheads, noPriceList: isolatedVPC || strings.HasPrefix(a.Region, "us-gov-")}
}

// Latest returns the catalog as last read, and reads it if it never was.
func (v *Inventory) Latest(ctx context.Context) (*catalog.Catalog, error) {
	if latest := v.latest.Load(); latest != nil {
		return latest, nil
	}
	latest, err := v.Refresh(ctx)
	if latest != nil {
		return latest, nil
	}
	return nil, err
}

// For is Latest with the prices that a family's nodes pay. If these cannot be read, Refresh says so and tries again.
func (v *Inventory) For(ctx context.Context, family api.AMIFamily) (*catalog.Catalog, error) {
	if family.IsWindows() {
		v.firstWindows.Do(func() {
			v.needsWindows.Store(true)
			_, _ = v.Refresh(ctx)
		})
	}
	return v.Latest(ctx)
}

// Refresh reads again what is due. Where a part fails it goes on with the last good reading, or with
// the built-in prices, and returns a catalog as well as the error. Without types there is no catalog.
func (v *Inventory) Refresh(ctx context.Context) (*catalog.Catalog, error) {
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	now := v.account.Now()
	var errs [6]error
	var calls sync.WaitGroup
	calls.Go(func() { errs[0] = v.specs.refresh(ctx, now, slowPeriod, v.readSpecs) })
	calls.Go(func() { errs[1] = v.zones.refresh(ctx, now, slowPeriod, v.readZones) })
	calls.Go(func() { errs[2] = v.zoneIDs.refresh(ctx, now, quickPeriod, v.readZoneIDs) })
	calls.Go(func() { errs[3] = v.spot.refresh(ctx, now, quickPeriod, v.readSpotPrices) })
	if !v.noPriceList {
		calls.Go(func() { errs[4] = v.onDemand.refresh(ctx, now, slowPeriod, v.readLinuxPrices) })
		if v.needsWindows.Load() {
			calls.Go(func() { errs[5] = v.windows.refresh(ctx, now, slowPeriod, v.readWindowsPrices) })
		}
	}
	calls.Wait()
	if v.specs.value == nil || v.zones.value == nil {
		return nil, errors.Join(errs[:2]...)
	}
	if errs[3] != nil && v.spot.value == nil {
		errs[3] = fmt.Errorf("pricing spot like on-demand: %w", errs[3])
	}
	if errs[4] != nil && v.onDemand.value == nil {
		errs[4] = fmt.Errorf("using the built-in %s prices: %w", machine.BuiltinRegion, errs[4])
	}
	if errs[5] != nil && v.windows.value == nil {
		errs[5] = fmt.Errorf("using the built-in rule for Windows prices: %w", errs[5])
	}
	latest := catalog.New(v.listing())
	v.latest.Store(latest)
	return latest, errors.Join(errs[:]...)
}

func (v *Inventory) listing() machine.Listing {
	listing := machine.Listing{
		ZoneIDs: map[string]string{}, Overheads: v.overheads,
		BuiltinPrices: v.onDemand.value == nil, ModelledSpot: v.spot.value == nil,
	}
	builtin := map[string]machine.Row{}
	for _, row := range machine.BuiltinRows() {
		builtin[row.Name] = row
	}
	region := model.Labels{{Key: model.LabelRegion, Value: v.account.Region}}
	for _, name := range slices.Sorted(maps.Keys(v.specs.value)) {
		d := v.specs.value[name]
		t := machine.Type{Name: name, Spec: &d.spec, Labels: region, Zones: v.zones.value[name], OnDemandMicros: v.onDemand.value[name]}
		if row, known := builtin[name]; known {
			d.spec.BranchENIs, d.spec.NetworkMbps = row.Spec.BranchENIs, row.Spec.NetworkMbps
			if listing.BuiltinPrices {
				t.OnDemandMicros = row.OnDemandMicros
			}
		}
		if linux := v.onDemand.value[name]; linux > 0 && v.windows.value != nil {
			windows := v.windows.value[name]
			t.LicenceMicros, t.LinuxOnly = max(0, windows-linux), windows == 0
		}
		// A type with no price stays, with no offering: it still exists, and its nodes must not drift.
		if len(t.Zones) == 0 {
			continue
		}
		for _, zone := range t.Zones {
			listing.ZoneIDs[zone] = v.zoneIDs.value[zone]
			if d.spot && listing.ModelledSpot {
				t.SpotMicros = append(t.SpotMicros, t.OnDemandMicros)
			} else if d.spot {
				t.SpotMicros = append(t.SpotMicros, v.spot.value[place{name, zone}])
			}
		}
		listing.Types = append(listing.Types, t)
	}
	return listing
}

func (v *Inventory) readSpecs(ctx context.Context) (map[string]described, error) {
	pager := ec2.NewDescribeInstanceTypesPaginator(v.account.EC2, &ec2.DescribeInstanceTypesInput{MaxResults: new(int32(100))})
	infos, err := account.All(ctx, pager, func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
	specs := map[string]described{}
	for i := range infos {
		if spec, usable := ec2spec.Of(&infos[i]); usable {
			specs[string(infos[i].InstanceType)] = described{spec, slices.Contains(infos[i].SupportedUsageClasses, types.UsageClassTypeSpot)}
		}
	}
	return specs, orEmpty(err, len(specs), "DescribeInstanceTypes")
}

func (v *Inventory) readZones(ctx context.Context) (map[string][]string, error) {
	pager := ec2.NewDescribeInstanceTypeOfferingsPaginator(v.account.EC2, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone, MaxResults: new(int32(1000)),
	})
	offerings, err := account.All(ctx, pager, func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
		return page.InstanceTypeOfferings
	})
	zones := map[string][]string{}
	for _, o := range offerings {
		name, zone := string(o.InstanceType), aws.ToString(o.Location)
		if i, found := slices.BinarySearch(zones[name], zone); !found {
			zones[name] = slices.Insert(zones[name], i, zone)
		}
	}
	return zones, orEmpty(err, len(zones), "DescribeInstanceTypeOfferings")
}

// readZoneIDs goes by the subnets, since the standard policy does not allow DescribeAvailabilityZones.
func (v *Inventory) readZoneIDs(ctx context.Context) (map[string]string, error) {
	pager := ec2.NewDescribeSubnetsPaginator(v.account.EC2, &ec2.DescribeSubnetsInput{MaxResults: new(int32(1000))})
	subnets, err := account.All(ctx, pager, func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	ids := map[string]string{}
	for i := range subnets {
		ids[aws.ToString(subnets[i].AvailabilityZone)] = aws.ToString(subnets[i].AvailabilityZoneId)
	}
	return ids, err
}

// orEmpty makes an error of an empty answer, which must not replace a good one.
func orEmpty(err error, count int, action string) error {
	if err == nil && count == 0 {
		return fmt.Errorf("%s: the answer lists nothing usable", action)
	}
	return err
}
