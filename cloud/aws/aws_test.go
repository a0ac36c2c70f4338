package aws

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

func useAccount(t *testing.T) *awstest.Account {
	t.Helper()
	account := awstest.NewAccount(t)
	account.Change(func(w *awstest.World) { w.Types, w.PricePercent = []string{"m5.large"}, 150 })
	// The tester's own settings could name another endpoint.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, variable := range account.Env(awstest.ControllerKey) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return account
}

func TestAnExportHoldsTheAccountsPrices(t *testing.T) {
	useAccount(t)
	var calls int64
	read, err := ReadCatalog(t.Context(), "", func(n int64) { calls = n })
	var file bytes.Buffer
	if err != nil || read.Export(&file) != nil || calls < 5 {
		t.Fatalf("%d calls, error %v", calls, err)
	}
	loaded, err := catalog.Parse(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	for _, instanceType := range loaded.Proto().Types {
		if instanceType.Name == "m5.large" && instanceType.Offerings[0].PriceMicros == 144_000 && !loaded.Proto().BuiltinPrices {
			return
		}
	}
	t.Errorf("m5.large does not have the account's price in:\n%s", &file)
}

func TestSettingsReachTheNode(t *testing.T) {
	account := useAccount(t)
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(map[string]string{
			"/version": `{"gitVersion":"v1.34.3-eks-1"}`, "/api/v1/namespaces/kube-system/services/kube-dns": `{"spec":{"clusterIP":"10.96.0.53"}}`,
		}[r.URL.Path]))
	}))
	defer apiServer.Close()
	run := &settings.Run{ClusterName: account.Cluster, ClusterEndpoint: "https://private.example.com", ClusterCABundle: "bXktY2E=", ReservedENIs: 1, IsolatedVPC: true, DisableDryRun: true}
	provider, err := New(t.Context(), run, &rest.Config{Host: apiServer.URL}, func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	class := &api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: api.EC2NodeClassSpec{
		InstanceProfile: "nodes", AMISelectorTerms: []api.AMISelectorTerm{{Alias: "al2023@latest"}},
		SubnetSelectorTerms: []api.SubnetSelectorTerm{{ID: account.Subnets[0]}}, SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{ID: account.Group}},
	}}
	if class.Status, _, err = provider.ResolveClass(t.Context(), class, false); err != nil {
		t.Fatal(err)
	}
	request, err := provider.Prepare(t.Context(), &pb.Launch{Stamp: &pb.LaunchStamp{Id: "a", Size: 1}, Pool: "pool", Options: []*pb.Offering{
		{InstanceType: "m5.large", Zone: "us-east-1a", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND},
	}}, class)
	if err == nil {
		_, err = provider.Launch(t.Context(), request)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"https://private.example.com", "bXktY2E=", "10.96.0.53", "maxPods: 20", awstest.ServiceCIDR} {
		if userData := account.Instances()[0].UserData; !strings.Contains(userData, want) {
			t.Errorf("%q is not in:\n%s", want, userData)
		}
	}
	if n := account.Calls("pricing:GetProducts") + account.Calls("ec2:RunInstances dry"); n > 0 {
		t.Errorf("%d calls were made that the settings turn off", n)
	}
}
