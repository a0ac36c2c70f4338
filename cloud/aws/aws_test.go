package aws

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/karp-sh/karp/cloud"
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

func answerAsKubernetes(w http.ResponseWriter, r *http.Request) {
	_, _ = w.Write([]byte(map[string]string{
		"/version": `{"gitVersion":"v1.34.3-eks-1"}`, "/api/v1/namespaces/kube-system/services/kube-dns": `{"spec":{"clusterIP":"10.96.0.53"}}`,
		"/apis/karpenter.sh/v1/nodepools": `{"items":[]}`,
	}[r.URL.Path]))
}

func classIn(account *awstest.Account) *api.EC2NodeClass {
	return &api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: api.EC2NodeClassSpec{
		InstanceProfile: "nodes", AMISelectorTerms: []api.AMISelectorTerm{{Alias: "al2023@latest"}},
		SubnetSelectorTerms: []api.SubnetSelectorTerm{{ID: account.Subnets[0]}}, SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{ID: account.Group}},
	}}
}

func launchOne(t *testing.T, provider cloud.Provider, class *api.EC2NodeClass) {
	t.Helper()
	request, err := provider.Prepare(t.Context(), &pb.Launch{Stamp: &pb.LaunchStamp{Id: "a", Size: 1}, Pool: "pool", Options: []*pb.Offering{
		{InstanceType: "m5.large", Zone: "us-east-1a", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND},
	}}, class)
	if err == nil {
		_, err = provider.Launch(t.Context(), request)
	}
	if err != nil {
		t.Fatal(err)
	}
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

func TestAnExportKeepsATypeThatIsSoldOnlyOnSpot(t *testing.T) {
	useAccount(t).Change(func(w *awstest.World) { w.Types, w.Unlisted = []string{"m5.large", "m5.xlarge"}, []string{"m5.large"} })
	read, err := ReadCatalog(t.Context(), "", func(int64) {})
	var file bytes.Buffer
	if err != nil || read.Export(&file) != nil {
		t.Fatal(err)
	}
	loaded, err := catalog.Parse(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if got := loaded.Proto().Types[0]; got.Name != "m5.large" || len(got.Offerings) != 3 || got.Offerings[0].CapacityType != pb.CapacityType_CAPACITY_TYPE_SPOT {
		t.Errorf("got %v", got)
	}
}

func TestUserDataIsCheckedOffline(t *testing.T) {
	// With this pool's labels, and only then, it is too long.
	nearlyFull, pool := "#!/bin/sh\n"+strings.Repeat("#", 13<<10), &api.NodePool{}
	pool.Spec.Template.Metadata.Labels = map[string]api.LabelValue{}
	for i := range 20 {
		pool.Spec.Template.Metadata.Labels[fmt.Sprint("key-", i)] = strings.Repeat("v", 60)
	}
	for _, c := range []struct {
		family         api.AMIFamily
		text           string
		pool           *api.NodePool
		warning, error string
	}{
		{family: api.FamilyAL2023, text: nearlyFull},
		{family: api.FamilyAL2023, text: nearlyFull, pool: pool, error: "EC2 takes 16384"},
		{family: api.FamilyAL2, text: "MIME-Version: 1.0\nbroken\n", error: "MIME"},
		{family: api.FamilyBottlerocket, text: "a = ", error: "TOML"},
		{family: api.FamilyBottlerocket, text: "settings.kubernetes.maxpods = 3", warning: "maxpods"},
	} {
		warnings, err := CheckUserData(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: c.family, UserData: c.text}}, c.pool)
		if (err == nil) != (c.error == "") || !strings.Contains(fmt.Sprint(err), c.error) ||
			(len(warnings) == 0) != (c.warning == "") || !strings.Contains(fmt.Sprint(warnings), c.warning) {
			t.Errorf("%s %.40q: warnings %q, error %v", c.family, c.text, warnings, err)
		}
	}
}

func TestARotatedAuthorityReachesNewNodesAndTheHash(t *testing.T) {
	account := useAccount(t)
	apiServer := httptest.NewTLSServer(http.HandlerFunc(answerAsKubernetes))
	defer apiServer.Close()
	old := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: apiServer.Certificate().Raw})
	successor, _, err := cert.GenerateSelfSignedCertKey("successor", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "ca.crt")
	write := func(certificates ...[]byte) {
		if err := os.WriteFile(file, slices.Concat(certificates...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(old)
	provider, err := New(t.Context(), &settings.Run{ClusterName: account.Cluster},
		&rest.Config{Host: apiServer.URL, TLSClientConfig: rest.TLSClientConfig{CAFile: file}}, func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	class := classIn(account)
	hash := func(wantErr bool) uint64 {
		t.Helper()
		var sizes *pb.ClassSizes
		if class.Status, sizes, err = provider.ResolveClass(t.Context(), class, false); (err != nil) != wantErr || len(sizes.GetHashes()) != 1 {
			t.Fatalf("hashes %v, error %v", sizes.GetHashes(), err)
		}
		return sizes.Hashes[0].Hash
	}
	before := hash(false)
	write(old, successor)
	after := hash(false)
	launchOne(t, provider, class)
	if config, err := account.Instances()[0].Nodeadm(); err != nil || before == after || !bytes.Contains(config.Spec.Cluster.CertificateAuthority, successor) {
		t.Errorf("hashes %x and %x, error %v; the node trusts:\n%s", before, after, err, config.Spec.Cluster.CertificateAuthority)
	}
	if write(successor, []byte("\n"), old); hash(false) != after {
		t.Error("the order of the certificates changed the hash")
	}
	if err := os.Remove(file); err != nil || hash(true) != after {
		t.Errorf("a file that cannot be read changed the hash; error %v", err)
	}
}

func TestSettingsReachTheNode(t *testing.T) {
	account := useAccount(t)
	apiServer := httptest.NewServer(http.HandlerFunc(answerAsKubernetes))
	defer apiServer.Close()
	run := &settings.Run{ClusterName: account.Cluster, ClusterEndpoint: "https://private.example.com", ClusterCABundle: "bXktY2E=", ReservedENIs: 1, IsolatedVPC: true, DisableDryRun: true}
	provider, err := New(t.Context(), run, &rest.Config{Host: apiServer.URL}, func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	class := classIn(account)
	if class.Status, _, err = provider.ResolveClass(t.Context(), class, false); err != nil {
		t.Fatal(err)
	}
	launchOne(t, provider, class)
	for _, want := range []string{"https://private.example.com", "bXktY2E=", "10.96.0.53", "maxPods: 20", awstest.ServiceCIDR} {
		if userData := account.Instances()[0].UserData; !strings.Contains(userData, want) {
			t.Errorf("%q is not in:\n%s", want, userData)
		}
	}
	if n := account.Calls("pricing:GetProducts") + account.Calls("ec2:RunInstances dry"); n > 0 {
		t.Errorf("%d calls were made that the settings turn off", n)
	}
}
