package typelist

import (
	"errors"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
)

func TestQueries(t *testing.T) {
	for _, test := range []struct {
		query Query
		want  string
	}{
		{Query{Patterns: []string{"m5.?large", "t3.nano"}}, "m5.xlarge t3.nano"},
		{Query{Selector: "family=m5,cpu<9", Sort: "cpu"}, "m5.large m5.xlarge m5.2xlarge"},
		{Query{Selector: "kubernetes.io/arch=arm64,category in (c,m),generation=7,size=medium,!local-nvme", Sort: "price"}, "c7g.medium m7g.medium c7gn.medium"},
		{Query{Patterns: []string{"g4dn.*"}, Fits: "cpu=48, nvidia.com/gpu=2"}, "g4dn.metal"},
		{Query{Selector: "famly=m5"}, `--selector: no type has the label "famly"; did you mean "family"?`},
		{Query{Fits: "gpu=1"}, `--fits: "gpu" is not cpu, memory, pods, ephemeral-storage or a name such as nvidia.com/gpu`},
		{Query{Zone: "b"}, `--zone: the catalog has us-east-1a, us-east-1b, us-east-1c, and not "b"`},
		{Query{Patterns: []string{"m5["}}, `"m5[": syntax error in pattern`},
		{Query{Sort: "size"}, "--sort: use name, price, spot, cpu, memory or pods"},
	} {
		var got []string
		if list, err := Select(catalog.Builtin(), nil, test.query); err != nil {
			got = []string{err.Error()}
		} else {
			for _, r := range list.rows {
				got = append(got, r.size.InstanceType)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %v, want %s", test.query, got, test.want)
		}
	}
}

func TestTableIsSizedForTheClass(t *testing.T) {
	class, err := ReadClass([]string{"-"}, strings.NewReader(`
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: dense}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
  kubelet: {maxPods: 110}`))
	if err != nil {
		t.Fatal(err)
	}
	list, err := Select(catalog.Builtin(), class, Query{Patterns: []string{"g5.xlarge"}, Zone: "us-east-1b"})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := list.WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"g5.xlarge amd64 3.92 13.83Gi 110 nvidia.com/gpu=1 $1.006 $0.", " us-east-1b 1 of 1159 types.", "Spot prices are modelled"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}

func TestAWindowsClassShowsWindowsPricesAndPods(t *testing.T) {
	class := &api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: api.FamilyWindows2022}}
	list, err := Select(catalog.Builtin(), class, Query{Patterns: []string{"m5.large", "m6g.large"}, Selector: "os=windows,windows-build=10.0.20348"})
	if err != nil {
		t.Fatal(err)
	}
	var table, file strings.Builder
	if err := errors.Join(list.WriteTable(&table), list.WriteJSON(&file)); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(table.String()+file.String()), " ")
	for _, want := range []string{"m5.large amd64 1.93 5.87Gi 9 - $0.188 $0.1", " 1 of 1159 types.", "include the Windows licence", `"licenceUSD": 0.092`} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s%s", want, &table, &file)
		}
	}
}
