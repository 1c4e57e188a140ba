package prices

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// priceListRegion serves the price list of every region.
const priceListRegion = "us-east-1"

// AWS lists Linux prices: on-demand from the Price List API, and Spot by zone from EC2.
func AWS(load func(context.Context) (aws.Config, error)) List {
	return func(ctx context.Context, wants []Want) (map[Kind][]cluster.Price, error) {
		config, err := load(ctx)
		if err != nil {
			return nil, err
		}
		config.RetryMaxAttempts = 2
		answers := map[Kind][]cluster.Price{}
		// The two APIs have their own permissions, so one failing does not stop the other.
		failures := map[cluster.Capacity]error{}
		for _, want := range wants {
			if failures[want.Capacity] != nil {
				continue
			}
			ask := onDemandPrice
			if want.Capacity != cluster.OnDemand {
				ask = spotPrices
			}
			askCtx, cancel := context.WithTimeout(ctx, requestTimeout)
			prices, err := ask(askCtx, config, want.Kind)
			cancel()
			if failures[want.Capacity] = err; err == nil {
				answers[want.Kind] = prices
			}
		}
		return answers, cmp.Or(failures[cluster.OnDemand], failures[cluster.Spot])
	}
}

// product is the part of a price list document that holds the rates.
type product struct {
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit         string
				PricePerUnit map[string]string
			}
		}
	}
}

func onDemandPrice(ctx context.Context, config aws.Config, kind Kind) ([]cluster.Price, error) {
	config.Region = priceListRegion
	input := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2")}
	for field, value := range map[string]string{
		"instanceType": kind.MachineType, "regionCode": kind.Region, "operatingSystem": "Linux",
		"tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	} {
		input.Filters = append(input.Filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &field, Value: &value})
	}
	output, err := pricing.NewFromConfig(config).GetProducts(ctx, input)
	if err != nil {
		return nil, fmt.Errorf("pricing:GetProducts: %w", err)
	}
	var found []float64
	for _, document := range output.PriceList {
		var listing product
		if err := json.Unmarshal([]byte(document), &listing); err != nil {
			return nil, fmt.Errorf("read the price list of %s: %w", kind.MachineType, err)
		}
		for _, term := range listing.Terms.OnDemand {
			for _, rate := range term.PriceDimensions {
				hourly, err := strconv.ParseFloat(rate.PricePerUnit[listCurrency], 64)
				if err == nil && hourly > 0 && rate.Unit == "Hrs" && !slices.Contains(found, hourly) {
					found = append(found, hourly)
				}
			}
		}
	}
	if len(found) != 1 {
		return nil, nil
	}
	return []cluster.Price{listed(kind, kind.Region, found[0], "AWS list price")}, nil
}

func spotPrices(ctx context.Context, config aws.Config, kind Kind) ([]cluster.Price, error) {
	pages := ec2.NewDescribeSpotPriceHistoryPaginator(ec2.NewFromConfig(config), &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes:       []ec2types.InstanceType{ec2types.InstanceType(kind.MachineType)},
		ProductDescriptions: []string{"Linux/UNIX"}, StartTime: aws.Time(time.Now()),
	})
	newest := map[string]ec2types.SpotPrice{}
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("ec2:DescribeSpotPriceHistory: %w", err)
		}
		for _, record := range page.SpotPriceHistory {
			if zone := aws.ToString(record.AvailabilityZone); !aws.ToTime(record.Timestamp).Before(aws.ToTime(newest[zone].Timestamp)) {
				newest[zone] = record
			}
		}
	}
	var prices []cluster.Price
	for _, zone := range slices.Sorted(maps.Keys(newest)) {
		if hourly, err := strconv.ParseFloat(aws.ToString(newest[zone].SpotPrice), 64); err == nil && hourly > 0 {
			prices = append(prices, listed(kind, zone, hourly, "AWS Spot price"))
		}
	}
	return prices, nil
}
