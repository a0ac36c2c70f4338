package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/text/units"
)

// priceListTimeout keeps a VPC with no route to the price list from holding up the catalog.
const priceListTimeout = time.Minute

// product is one item of AWS's price list.
type product struct {
	Product struct {
		Attributes struct{ InstanceType string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct{ PricePerUnit map[string]string }
		}
	}
}

// term is a field of the price list, and the value that it must have.
type term [2]string

func (v *Inventory) readLinuxPrices(ctx context.Context) (map[string]int64, error) {
	prices, err := v.readListPrices(ctx, term{"operatingSystem", "Linux"})
	return over(v.onDemand.value, prices), err
}

func (v *Inventory) readWindowsPrices(ctx context.Context) (map[string]int64, error) {
	// The operation tells the price with AWS's licence from that with one's own.
	prices, err := v.readListPrices(ctx, term{"operatingSystem", "Windows"}, term{"operation", "RunInstances:0002"})
	return over(v.windows.value, prices), err
}

func (v *Inventory) readListPrices(ctx context.Context, system ...term) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, priceListTimeout)
	defer cancel()
	currency := "USD"
	if strings.HasPrefix(v.account.Region, "cn-") {
		currency = "CNY"
	}
	prices := map[string]int64{}
	for _, kind := range [][2]string{{"Shared", "Compute Instance"}, {"Dedicated", "Compute Instance (bare metal)"}} {
		pager := pricing.NewGetProductsPaginator(v.account.Pricing, productQuery(v.account.Region, kind[0], kind[1], system))
		items, err := account.All(ctx, pager, func(page *pricing.GetProductsOutput) []string { return page.PriceList })
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			var p product
			if err := json.Unmarshal([]byte(item), &p); err != nil {
				return nil, fmt.Errorf("GetProducts: %w", err)
			}
			for _, offer := range p.Terms.OnDemand {
				for _, dimension := range offer.PriceDimensions {
					if price, name := micros(dimension.PricePerUnit[currency]), p.Product.Attributes.InstanceType; price > prices[name] {
						prices[name] = price
					}
				}
			}
		}
	}
	return prices, orEmpty(nil, len(prices), "GetProducts")
}

func productQuery(region, tenancy, family string, system []term) *pricing.GetProductsInput {
	query := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: new(int32(100))}
	for _, t := range append([]term{
		{"regionCode", region}, {"tenancy", tenancy}, {"productFamily", family},
		{"preInstalledSw", "NA"}, {"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	}, system...) {
		query.Filters = append(query.Filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: new(t[0]), Value: new(t[1])})
	}
	return query
}

func (v *Inventory) readSpotPrices(ctx context.Context) (map[place]int64, error) {
	pager := ec2.NewDescribeSpotPriceHistoryPaginator(v.account.EC2, &ec2.DescribeSpotPriceHistoryInput{
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"}, StartTime: new(v.account.Now()),
	})
	quotes, err := account.All(ctx, pager, func(page *ec2.DescribeSpotPriceHistoryOutput) []types.SpotPrice { return page.SpotPriceHistory })
	prices, quotedAt := map[place]int64{}, map[place]time.Time{}
	for _, quote := range quotes {
		where, when := place{string(quote.InstanceType), aws.ToString(quote.AvailabilityZone)}, aws.ToTime(quote.Timestamp)
		if price := micros(aws.ToString(quote.SpotPrice)); price > 0 && !when.Before(quotedAt[where]) {
			prices[where], quotedAt[where] = price, when
		}
	}
	return over(v.spot.value, prices), orEmpty(err, len(prices), "DescribeSpotPriceHistory")
}

// over keeps the earlier prices that a new reading lacks, since AWS's answers have gaps.
func over[K comparable](earlier, read map[K]int64) map[K]int64 {
	merged := make(map[K]int64, len(read))
	maps.Copy(merged, earlier)
	maps.Copy(merged, read)
	return merged
}

// micros reads a price. It gives zero for what is not one.
func micros(text string) int64 {
	if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && price < 1e6 {
		return units.Micros(price)
	}
	return 0
}
