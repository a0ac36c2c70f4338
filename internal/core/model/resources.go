package model

import (
	"math"
	"slices"
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

// Amount is a quantity of one named resource.
type Amount struct {
	Name  string
	Value int64
}

// Resources is a value: no method changes its receiver or its argument.
type Resources struct {
	CPU, Memory, Pods, Storage int64
	// Extended is sorted by name, holds no zeros and is never written in place.
	Extended []Amount
}

// ResourcesOf converts from the log's form.
func ResourcesOf(r *pb.Resources) Resources {
	out := Resources{CPU: r.GetCpuMillis(), Memory: r.GetMemoryBytes(), Pods: r.GetPods(), Storage: r.GetStorageBytes()}
	for _, a := range r.GetExtended() {
		out = out.With(a.Name, a.Value)
	}
	return out
}

// Proto converts to the log's form.
func (r Resources) Proto() *pb.Resources {
	out := &pb.Resources{CpuMillis: r.CPU, MemoryBytes: r.Memory, Pods: r.Pods, StorageBytes: r.Storage}
	for _, a := range r.Extended {
		out.Extended = append(out.Extended, &pb.Amount{Name: a.Name, Value: a.Value})
	}
	return out
}

// Get returns one resource by name.
func (r Resources) Get(name string) int64 {
	switch name {
	case ResourceCPU:
		return r.CPU
	case ResourceMemory:
		return r.Memory
	case ResourcePods:
		return r.Pods
	case ResourceStorage:
		return r.Storage
	}
	for _, a := range r.Extended {
		if a.Name == name {
			return a.Value
		}
	}
	return 0
}

// With returns r with one resource set.
func (r Resources) With(name string, value int64) Resources {
	switch name {
	case ResourceCPU:
		r.CPU = value
	case ResourceMemory:
		r.Memory = value
	case ResourcePods:
		r.Pods = value
	case ResourceStorage:
		r.Storage = value
	default:
		r.Extended = withAmount(r.Extended, Amount{name, value})
	}
	return r
}

func withAmount(amounts []Amount, a Amount) []Amount {
	i, found := slices.BinarySearchFunc(amounts, a.Name, func(x Amount, name string) int { return strings.Compare(x.Name, name) })
	rest := amounts[i:]
	if found {
		rest = rest[1:]
	}
	if a.Value == 0 {
		return slices.Concat(amounts[:i], rest)
	}
	return slices.Concat(amounts[:i], []Amount{a}, rest)
}

// Plus returns r with n times other added. n may be negative.
func (r Resources) Plus(other Resources, n int) Resources {
	times := int64(n)
	r.CPU += other.CPU * times
	r.Memory += other.Memory * times
	r.Pods += other.Pods * times
	r.Storage += other.Storage * times
	for _, a := range other.Extended {
		r.Extended = withAmount(r.Extended, Amount{a.Name, r.Get(a.Name) + a.Value*times})
	}
	return r
}

// Max returns the larger of r and other in each resource.
func (r Resources) Max(other Resources) Resources {
	r.CPU, r.Memory = max(r.CPU, other.CPU), max(r.Memory, other.Memory)
	r.Pods, r.Storage = max(r.Pods, other.Pods), max(r.Storage, other.Storage)
	for _, a := range other.Extended {
		if a.Value > r.Get(a.Name) {
			r.Extended = withAmount(r.Extended, a)
		}
	}
	return r
}

// Holds reports whether r has room for the request. As in kube-scheduler, a resource that is not
// requested does not count, even where r is short of it.
func (r Resources) Holds(request Resources) bool {
	return r.Lacks(request) == ""
}

// Lacks names the first resource of which r has less than the request, or returns "".
func (r Resources) Lacks(request Resources) string {
	switch {
	case request.CPU > r.CPU && request.CPU > 0:
		return ResourceCPU
	case request.Memory > r.Memory && request.Memory > 0:
		return ResourceMemory
	case request.Pods > r.Pods && request.Pods > 0:
		return ResourcePods
	case request.Storage > r.Storage && request.Storage > 0:
		return ResourceStorage
	}
	for _, a := range request.Extended {
		if a.Value > r.Get(a.Name) {
			return a.Name
		}
	}
	return ""
}

// Amounts lists the resources that are not zero.
func (r Resources) Amounts() []Amount {
	all := append([]Amount{{ResourceCPU, r.CPU}, {ResourceMemory, r.Memory}, {ResourcePods, r.Pods}, {ResourceStorage, r.Storage}}, r.Extended...)
	return slices.DeleteFunc(all, func(a Amount) bool { return a.Value == 0 })
}

// Min returns r with its CPU, memory, pods and storage lowered to other's. Extended resources stay:
// a device plugin reports them only some time after a node has joined.
func (r Resources) Min(other Resources) Resources {
	r.CPU, r.Memory = min(r.CPU, other.CPU), min(r.Memory, other.Memory)
	r.Pods, r.Storage = min(r.Pods, other.Pods), min(r.Storage, other.Storage)
	return r
}

// Equal reports whether both hold the same amounts.
func (r Resources) Equal(other Resources) bool {
	return r.CPU == other.CPU && r.Memory == other.Memory && r.Pods == other.Pods && r.Storage == other.Storage &&
		slices.Equal(r.Extended, other.Extended)
}

// Times returns how often a request goes into r.
func (r Resources) Times(request Resources) int {
	n := int64(math.MaxInt32)
	divide := func(have, want int64) {
		if want > 0 {
			n = min(n, max(0, have)/want)
		}
	}
	divide(r.CPU, request.CPU)
	divide(r.Memory, request.Memory)
	divide(r.Pods, request.Pods)
	divide(r.Storage, request.Storage)
	for _, a := range request.Extended {
		divide(r.Get(a.Name), a.Value)
	}
	return int(n)
}

// Standard returns r without its extended resources.
func (r Resources) Standard() Resources {
	r.Extended = nil
	return r
}

// Fill returns the thousandths of some room that requests take, of CPU or of memory, whichever is more.
func Fill(requests, room Resources) int64 {
	return max(1000*requests.CPU/max(1, room.CPU), 1000*(requests.Memory>>20)/max(1, room.Memory>>20))
}

// Worth puts CPU and memory on one scale. A CPU costs about as much as 8 GiB.
func Worth(r Resources) int64 { return r.CPU + r.Memory>>23 }
