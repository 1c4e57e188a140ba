package fakecloud

import (
	"strconv"
	"strings"

	"github.com/node-optimizer/node-optimizer/cluster"
)

// The fake's price list, in US dollars an hour. It is made up, but of a believable size.
const (
	corePrice    = 0.024
	gibPrice     = 0.003
	spotDiscount = 0.3
)

// shape reads a machine type's name, such as e2-highmem-8 or c5.2xlarge.
func shape(machineType string) (cpus, gib int64) {
	perCPU := int64(4)
	if family, size, isAWS := strings.Cut(machineType, "."); isAWS {
		multiple, _ := strconv.ParseInt(strings.TrimSuffix(size, "xlarge"), 10, 64)
		cpus = 4 * max(multiple, 1)
		if !strings.HasSuffix(size, "xlarge") {
			cpus = 2
		}
		switch family[0] {
		case 'c':
			perCPU = 2
		case 'r':
			perCPU = 8
		}
		return cpus, cpus * perCPU
	}
	cpus, err := strconv.ParseInt(machineType[strings.LastIndex(machineType, "-")+1:], 10, 64)
	if err != nil {
		cpus = 2
	}
	switch {
	case strings.Contains(machineType, "highcpu"):
		perCPU = 1
	case strings.Contains(machineType, "highmem"):
		perCPU = 8
	}
	return cpus, cpus * perCPU
}

// Hourly is what the fake's price APIs ask for a VM, in US dollars.
func Hourly(machineType string, capacity cluster.Capacity) float64 {
	cpus, gib := shape(machineType)
	price := float64(cpus)*corePrice + float64(gib)*gibPrice
	if capacity != cluster.OnDemand {
		price *= spotDiscount
	}
	return price
}
