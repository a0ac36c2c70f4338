package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

const getProducts = "pricing:GetProducts"

func (f *fixture) useWindows() {
	f.class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{Alias: "windows2022@latest"}}
	f.class.Generation++
}

func licences(sizes *pb.ClassSizes) (text string) {
	for _, size := range sizes.Sizes {
		text += fmt.Sprintf("%s:%d ", size.InstanceType, size.LicenceMicros)
	}
	return strings.TrimSpace(text)
}

func TestWindowsPricesAreReadOnceAClassNeedsThem(t *testing.T) {
	f := newFixture(t)
	f.Change(func(w *awstest.World) {
		w.PricePercent = 200
		// The built-in rule would allow it.
		w.LinuxOnly = []string{"m5.2xlarge"}
	})
	if got := licences(f.resolve()); got != "g4dn.xlarge:0 m5.2xlarge:0 m5.large:0 m5.xlarge:0 m6g.large:0" {
		t.Errorf("Linux has the licences %s", got)
	}
	forLinux := f.Calls(getProducts)
	f.useWindows()
	if got := licences(f.resolve()); got != "g4dn.xlarge:368000 m5.large:184000 m5.xlarge:368000" {
		t.Errorf("Windows has the licences %s", got)
	}
	withWindows := f.Calls(getProducts)
	f.resolve()
	if _, err := f.Catalog(t.Context()); err != nil || withWindows == forLinux || f.Calls(getProducts) != withWindows {
		t.Errorf("the price list was called %d, %d and then %d times; error %v", forLinux, withWindows, f.Calls(getProducts), err)
	}
}

func TestWindowsPricesFallBackOnTheRuleAndRecover(t *testing.T) {
	f := newFixture(t)
	f.Change(func(w *awstest.World) { w.PricePercent = 200 })
	f.resolve()
	f.Inject(getProducts, awstest.Always, awstest.Throttle)
	f.useWindows()
	if got := licences(f.resolve()); got != "g4dn.xlarge:184000 m5.2xlarge:368000 m5.large:92000 m5.xlarge:184000" || f.ready().Status != "True" {
		t.Errorf("the licences are %s; Ready %+v", got, f.ready())
	}
	if _, err := f.Catalog(t.Context()); err == nil || !strings.Contains(err.Error(), "built-in rule for Windows") {
		t.Errorf("the catalog's error is %v", err)
	}
	f.Heal(getProducts)
	f.wait(time.Minute)
	_, err := f.Catalog(t.Context())
	if got := licences(f.resolve()); err != nil || !strings.Contains(got, "m5.large:184000") {
		t.Errorf("afterwards the licences are %s; error %v", got, err)
	}
}

func TestAWindowsLaunch(t *testing.T) {
	f := newFixture(t)
	// With an endpoint, only the service CIDR is asked of EKS.
	f.config.Cluster.Endpoint = "https://given.example.com"
	f.restart()
	f.useWindows()
	launched := f.launch(launchOf("a", 1, "m5.large"))
	images := awstest.Images()
	image := images[slices.IndexFunc(images, func(i awstest.Image) bool { return i.ID == launched[0].Image })]
	if !strings.HasPrefix(image.Name, "Windows_Server-2022-English-Core-") {
		t.Errorf("the image is %s", image.Name)
	}
	for _, want := range []string{"<powershell>", "-ServiceCIDR '" + awstest.ServiceCIDR + "'", "-DNSClusterIP '10.96.0.10'", "--max-pods=110"} {
		if text := f.running()[0].UserData; !strings.Contains(text, want) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}

	f.class.Spec.AMIFamily, f.class.Spec.AMISelectorTerms = api.FamilyWindows2022, []api.AMISelectorTerm{{ID: image.ID}}
	f.class.Generation++
	if got := licences(f.resolve()); !strings.Contains(got, "m5.large:92000") || strings.Contains(got, "inf2") || f.ready().Status != "True" {
		t.Errorf("with an image's ID the licences are %s; Ready %+v", got, f.ready())
	}

	f.class.Spec.AMIFamily, f.class.Spec.AMISelectorTerms = "", []api.AMISelectorTerm{{Alias: "windows2025@latest"}}
	f.class.Generation++
	if f.resolve(); !strings.Contains(f.ready().Message, "AWS publishes no Windows2025 image") {
		t.Errorf("Ready is %+v", f.ready())
	}
}
