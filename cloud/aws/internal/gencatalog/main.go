// Gencatalog writes the built-in table of EC2 instance types. It takes figures only, from two sources:
//
//   - moto's copy of the replies to DescribeInstanceTypes and DescribeInstanceTypeOfferings;
//   - the Go module github.com/aws/karpenter-provider-aws, for what EC2 does not report: list prices,
//     documented network bandwidth and branch interfaces.
//
// From the repository's root, once `make e2e` has installed moto:
//
//	go run ./cloud/aws/internal/gencatalog \
//	  -moto .tools/moto-*/lib/python3*/site-packages/moto/ec2/resources \
//	  -provider "$(go mod download -json github.com/aws/karpenter-provider-aws@v1.14.1 | jq -r .Dir)" \
//	  -out cloud/internal/machine/us-east-1.csv
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/ec2spec"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/text/units"
)

func main() {
	moto := flag.String("moto", "", "moto's ec2/resources folder")
	provider := flag.String("provider", "", "the folder of the module github.com/aws/karpenter-provider-aws")
	out := flag.String("out", "", "the file to write")
	flag.Parse()
	if *moto == "" || *provider == "" || *out == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := generate(*moto, filepath.Join(*provider, "pkg", "providers"), *out); err != nil {
		fmt.Fprintln(os.Stderr, "gencatalog:", err)
		os.Exit(1)
	}
}

type offering struct{ InstanceType, Location string }

func generate(moto, provider, out string) error {
	infos, infoErr := readJSON[map[string]*types.InstanceTypeInfo](filepath.Join(moto, "instance_types.json.gz"))
	offerings, zoneErr := readJSON[[]offering](filepath.Join(moto, "instance_type_offerings", "availability-zone", machine.BuiltinRegion+".json.gz"))
	const name = `"([a-z0-9-]+\.[a-z0-9-]+)":\s+`
	prices, priceErr := readFigures(filepath.Join(provider, "pricing", "zz_generated.pricing_aws.go"), name+`([0-9.]+),`)
	bandwidths, bandwidthErr := readFigures(filepath.Join(provider, "instancetype", "zz_generated.bandwidth.go"), name+`(\d+),`)
	branches, branchErr := readFigures(filepath.Join(provider, "instancetype", "zz_generated.vpclimits.go"),
		name+`\{[^{]*IsTrunkingCompatible:\s+true,\s+BranchInterface:\s+(\d+),`)
	if err := errors.Join(infoErr, zoneErr, priceErr, bandwidthErr, branchErr); err != nil {
		return err
	}

	var rows []machine.Row
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		spec, usable := ec2spec.Of(infos[name])
		spec.NetworkMbps, spec.BranchENIs = int64(bandwidths[name]), int64(branches[name])
		row := machine.Row{
			Name:           name,
			OnDemandMicros: units.Micros(prices[name]),
			Spot:           slices.Contains(infos[name].SupportedUsageClasses, types.UsageClassTypeSpot),
			Spec:           spec,
		}
		for _, letter := range []string{"a", "b", "c"} {
			if slices.Contains(offerings, offering{name, machine.BuiltinRegion + letter}) {
				row.Zones += letter
			}
		}
		if usable && row.OnDemandMicros > 0 && row.Zones != "" {
			rows = append(rows, row)
		}
	}
	var table bytes.Buffer
	if err := machine.WriteTable(&table, rows); err != nil {
		return err
	}
	return os.WriteFile(out, table.Bytes(), 0o644) //nolint:gosec // A source file.
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(text).Decode(&value)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// readFigures collects a pattern's two groups: a type's name and a number.
func readFigures(path, pattern string) (map[string]float64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	figures := map[string]float64{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(data), -1) {
		if figures[match[1]], err = strconv.ParseFloat(match[2], 64); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if len(figures) == 0 {
		return nil, fmt.Errorf("%s: no figures found; has its layout changed?", path)
	}
	return figures, nil
}
