package catalog

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const mi, gi = 1 << 20, 1 << 30

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBuiltinAgreesWithKarpenter(t *testing.T) {
	want := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/karpenter-v1.14.1.txt")))), "\n")
	want = slices.DeleteFunc(want, func(line string) bool { return strings.HasPrefix(line, "#") })
	var got []string
	for i, size := range must(Builtin().Sizes(nil)).Sizes {
		var labels, amounts []byte
		for _, label := range Builtin().Proto().Types[i].Labels {
			labels = fmt.Appendf(labels, "%s=%s;", label.Key, label.Value)
		}
		a := model.ResourcesOf(size.Allocatable)
		// Karpenter allows nothing for the file system. TestSizesFollowTheClass has karp's figure.
		a.Storage = 17 * gi
		for _, amount := range slices.SortedFunc(slices.Values(a.Amounts()), func(x, y model.Amount) int { return strings.Compare(x.Name, y.Name) }) {
			amounts = fmt.Appendf(amounts, "%s=%d;", amount.Name, amount.Value)
		}
		got = append(got, fmt.Sprintf("%s %d %d %d %.4x %.4x", size.InstanceType, a.CPU, a.Memory/mi, a.Pods, sha256.Sum256(labels), sha256.Sum256(amounts)))
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 1159 {
		t.Errorf("%d types (-want +got):\n%s", len(got), diff)
	}
}

func TestSpotPricesAreAMarkedModel(t *testing.T) {
	c := Builtin().Proto()
	if !c.ModelledSpot || !c.BuiltinPrices || !proto.Equal(c, loadBuiltin().Proto()) {
		t.Error("the built-in prices are not marked, or differ between loads")
	}
	for _, instanceType := range c.Types {
		for _, o := range instanceType.Offerings {
			percent := o.PriceMicros * 100 / instanceType.Offerings[0].PriceMicros
			if o.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT && (percent < 25 || percent > 49) {
				t.Errorf("%s costs %d%% as spot", instanceType.Name, percent)
			}
		}
	}
}

func sizeOf(c *Catalog, spec, name string) (*pb.Size, error) {
	class := &api.EC2NodeClass{}
	if err := yaml.UnmarshalStrict([]byte(spec), &class.Spec); err != nil {
		return nil, err
	}
	sizes, err := c.Sizes(class)
	if at := slices.IndexFunc(sizes.GetSizes(), func(s *pb.Size) bool { return s.InstanceType == name }); at >= 0 {
		return sizes.Sizes[at], nil
	}
	return nil, err
}

func TestSizesFollowTheClass(t *testing.T) {
	// m5.large and m5d.large have 2 vCPUs, 7577Mi and 29 pods. The second has a 75 GB disk.
	// Real nodes have reported these three: for 20 GiB, and for 100 GiB with AL2023.
	const al2023, al2, hundred = 18_181_869_946, 18_242_267_924, 95_491_281_146
	for _, test := range []struct {
		spec, name                          string
		cpu, memory, pods, storage, volumes int64
	}{
		{"{amiFamily: AL2023}", "m5.large", 1930, 6903 * mi, 29, al2023, 25},
		{"{amiFamily: AL2023, kubelet: {maxPods: 110}}", "m5.large", 1930, 6903 * mi, 110, al2023, 25},
		{"{amiFamily: AL2, kubelet: {podsPerCore: 5}}", "m5.large", 1930, 6903 * mi, 10, al2, 25},
		{"{amiFamily: Bottlerocket, kubelet: {maxPods: 110, podsPerCore: 5}}", "m5.large", 1930, (7577 - 1465 - 100) * mi, 110, 18_191_325_562, 24},
		{"{kubelet: {kubeReserved: {cpu: 200m, pid: '9'}, systemReserved: {cpu: 100m, memory: 1Gi}}}", "m5.large", 1700, 5879 * mi, 29, al2023, 25},
		{"{kubelet: {evictionHard: {memory.available: 25%, nodefs.available: 100%}}}", "m5.large", 1930, 7003*mi - 7577*mi/4, 29, 19*gi - 77_844<<10, 25},
		{"{kubelet: {evictionHard: {memory.available: 1Ti}, evictionSoft: {nodefs.available: 50%}}}", "m5.large", 1930, 0, 29, al2023, 25},
		{"{amiFamily: AL2023, instanceStorePolicy: RAID0}", "m5d.large", 1930, 6903 * mi, 29, 67.5e9 - gi - 111, 24},
		{"{amiFamily: AL2023, instanceStorePolicy: RAID0}", "m5.large", 1930, 6903 * mi, 29, al2023, 25},
		{"{amiFamily: AL2023, blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 10Gi}}]}", "m5.large", 1930, 6903 * mi, 29, hundred, 24},
		{"{amiFamily: Custom, blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 10Gi}}]}", "m5.large", 1930, 6903 * mi, 29, 8_518_193_546, 24},
		{"{amiFamily: Bottlerocket, blockDeviceMappings: [{deviceName: /dev/xvdc, rootVolume: true, ebs: {volumeSize: 50Gi}}, {deviceName: /dev/xvdb}]}", "m7i.large", 1930, 6903 * mi, 29, 47_182_354_762, 30},
	} {
		size := must(sizeOf(Builtin(), test.spec, test.name))
		a := size.Allocatable
		got := []int64{a.CpuMillis, a.MemoryBytes, a.Pods, a.StorageBytes, size.VolumeLimits[0].Value}
		if want := []int64{test.cpu, test.memory, test.pods, test.storage, test.volumes}; !slices.Equal(got, want) {
			t.Errorf("%s with %s: got %v, want %v", test.name, test.spec, got, want)
		}
	}
}

func TestSizesLeaveOutWhatAClassCannotRun(t *testing.T) {
	for spec, names := range map[string][2]string{
		"{amiFamily: AL2023}":                           {"m6g.large", "a1.large"},
		"{connectionTracking: {udpTimeout: 30}}":        {"m5.large", "m4.large"},
		"{cpuOptions: {nestedVirtualization: enabled}}": {"m8i.large", "m5.large"},
	} {
		if must(sizeOf(Builtin(), spec, names[0])) == nil || must(sizeOf(Builtin(), spec, names[1])) != nil {
			t.Errorf("%s must run %s and not %s", spec, names[0], names[1])
		}
	}
	for spec, want := range map[string]string{
		"{kubelet: {kubeReserved: {memory: lots}}}":           "spec.kubelet.kubeReserved.memory",
		"{kubelet: {systemReserved: {cpu: '1e999999999'}}}":   "spec.kubelet.systemReserved.cpu",
		"{kubelet: {evictionHard: {memory.available: 101%}}}": "not a percentage",
	} {
		if _, err := sizeOf(Builtin(), spec, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestShortFilesAreFilledIn(t *testing.T) {
	c := must(Load("testdata/small.yaml"))
	var got []string
	for i, size := range must(c.Sizes(nil)).Sizes {
		instanceType := c.Proto().Types[i]
		line := fmt.Sprint(model.ResourcesOf(size.Allocatable), model.ResourcesOf(size.Capacity), len(size.VolumeLimits))
		for _, label := range instanceType.Labels {
			line += " " + label.Key[strings.LastIndexAny(label.Key, "/-")+1:] + "=" + label.Value
		}
		for _, o := range instanceType.Offerings {
			line += fmt.Sprintf(" %s:%d", o.Zone, o.PriceMicros)
		}
		got = append(got, line)
	}
	want := []string{
		"{7500 32212254720 20 18253611008 [{nvidia.com/gpu 1}]} {8000 34359738368 20 18253611008 [{nvidia.com/gpu 1}]} 1 " +
			"tier=1 cpu=8 count=1 memory=32768 arch=amd64 os=linux type=g8 a:1000000 a:400000 b:1000000",
		"{2000 8589934592 110 18253611008 []} {2000 8589934592 110 18253611008 []} 0 " +
			"cpu=2 memory=8192 arch=amd64 os=linux type=s2 a:100000 a:30000 b:100000 b:30000 c:100000 c:30000",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if pods := must(sizeOf(c, "{kubelet: {maxPods: 7}}", "s2")).Allocatable.Pods; pods != 7 {
		t.Errorf("with maxPods 7, s2 holds %d pods", pods)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	class := &api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: api.FamilyBottlerocket, InstanceStorePolicy: api.RAID0}}
	for _, c := range []*Catalog{Builtin(), must(Load("testdata/small.yaml"))} {
		var exported, sized bytes.Buffer
		if err := c.Export(&exported); err != nil {
			t.Fatal(err)
		}
		if again := must(Parse(exported.Bytes())); !proto.Equal(c.Proto(), again.Proto()) || !proto.Equal(must(c.Sizes(class)), must(again.Sizes(class))) {
			t.Error("an export reads back otherwise")
		}
		sizes := must(c.Sizes(nil))
		if err := c.WriteSized(&sized, sizes.Sizes); err != nil {
			t.Fatal(err)
		}
		again := must(Parse(sized.Bytes()))
		want := proto.CloneOf(c.Proto())
		want.BuiltinPrices = false
		if !proto.Equal(want, again.Proto()) || !proto.Equal(sizes, must(again.Sizes(nil))) {
			t.Errorf("a sized list reads back otherwise:\n%.2000s", cmp.Diff(want, again.Proto(), protocmp.Transform()))
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	const size = "allocatable: {cpu: 2, memory: 1Gi}"
	for text, want := range map[string]string{
		"":                                      "a catalog is a list",
		"[]":                                    "1 to 10000 instance types",
		"- name: a\n  name: b":                  "line 2",
		"kind: NodePool":                        `unknown field "kind"`,
		"[{name: a, price: 1}]":                 `type "a": unknown field "price"`,
		"[{name: a, " + size + "}]":             "onDemandUSD is missing",
		"[{name: a, onDemandUSD: '0,10'}]":      `price "0,10"`,
		"[{name: a, onDemandUSD: 0}]":           "price 0 ",
		"[{name: 'a b', onDemandUSD: 1}]":       "name must be a label value",
		"[{name: a, onDemandUSD: 1, zones: a}]": "zones cannot be",
		"[{name: a, onDemandUSD: 1, spec: {}}]": "spec.arch",
		"[{name: a, onDemandUSD: 1, allocatable: {cpu: 2, memory: 8}}]":                      "a bare number is bytes",
		"[{name: a, onDemandUSD: 1, allocatable: {cpu: 2, memory: 8GB}}]":                    `"8GB" is not a quantity`,
		"[{name: a, onDemandUSD: 1, allocatable: {cpus: 2}}]":                                `"cpus" is not cpu`,
		"[{name: a, onDemandUSD: 1, capacity: {cpu: 1}, " + size + "}]":                      "cpu is more than its capacity",
		"[{name: a, onDemandUSD: 1, spotUSD: {z: 1}, " + size + "}]":                         `spotUSD names "z"`,
		"[{name: a, onDemandUSD: 1, labels: {k: \"\\e[2J\"}, " + size + "}]":                 `"\x1b[2J" is not a valid label`,
		"[{name: a, onDemandUSD: 1, " + size + "}, {name: a, onDemandUSD: 2, " + size + "}]": "listed twice",
		"- {name: a, onDemandUSD: 1, " + size + "}\n---\n- {name: b}":                        "one document",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/small.yaml")))
	f.Add([]byte(`{"types":[{"name":"m.l","onDemandUSD":1,"spec":{"arch":"arm64","cpus":2,"memoryMiB":512,"enis":2,"addressesPerENI":4}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data)
		if err != nil {
			return
		}
		var exported bytes.Buffer
		if err := c.Export(&exported); err != nil {
			t.Fatal(err)
		}
		if again := must(Parse(exported.Bytes())); !proto.Equal(c.Proto(), again.Proto()) || !proto.Equal(must(c.Sizes(nil)), must(again.Sizes(nil))) {
			t.Errorf("it reads back otherwise from:\n%s", &exported)
		}
	})
}

func BenchmarkBuiltin(b *testing.B) {
	for b.Loop() {
		c := loadBuiltin()
		c.Proto()
		must(c.Sizes(nil))
	}
}

func TestARecordedCatalogKeepsItsPricesAndSizes(t *testing.T) {
	sizes, err := Builtin().Sizes(nil)
	if err != nil {
		t.Fatal(err)
	}
	rebuilt, err := FromProto(Builtin().Proto(), sizes.Sizes)
	if err != nil {
		t.Fatal(err)
	}
	offered := proto.CloneOf(Builtin().Proto())
	offered.Types = slices.DeleteFunc(offered.Types, func(t *pb.InstanceType) bool { return len(t.Offerings) == 0 })
	if !proto.Equal(rebuilt.Proto(), offered) {
		t.Error("the types, labels or prices differ")
	}
	again, err := rebuilt.Sizes(nil)
	if err != nil || len(again.Sizes) != len(offered.Types) {
		t.Fatalf("%d sizes: %v", len(again.GetSizes()), err)
	}
	for _, size := range again.Sizes {
		if !slices.ContainsFunc(sizes.Sizes, func(s *pb.Size) bool { return s.InstanceType == size.InstanceType && proto.Equal(s, size) }) {
			t.Errorf("another size: %v", size)
		}
	}
	if _, err := FromProto(Builtin().Proto(), nil); err == nil {
		t.Error("a catalog without sizes was made")
	}
}
