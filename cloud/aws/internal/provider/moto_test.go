//go:build e2e

package provider

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

func TestAllTypesMatchTheBuiltinCatalog(t *testing.T) {
	f := newFixture(t)
	f.Change(func(w *awstest.World) { w.Types = nil })
	got, err := f.Catalog(t.Context())
	f.must(err)
	byName := map[string]proto.Message{}
	for _, instanceType := range got.Types {
		instanceType = proto.CloneOf(instanceType)
		instanceType.Offerings = slices.DeleteFunc(instanceType.Offerings, func(o *pb.Offering) bool { return o.Zone > "us-east-1c" })
		byName[instanceType.Name] = instanceType
	}
	for _, want := range catalog.Builtin().Proto().Types {
		if !proto.Equal(want, byName[want.Name]) {
			t.Fatalf("want %v\ngot  %v", want, byName[want.Name])
		}
	}
}

func TestSelectorTerms(t *testing.T) {
	f := newFixture(t)
	_, err := ssm.NewFromConfig(f.Config(awstest.AdminKey)).PutParameter(t.Context(), &ssm.PutParameterInput{
		Name: new("/" + f.Cluster), Value: &awstest.Images()[0].ID, Type: "String",
	})
	f.must(err)
	spec := &f.class.Spec
	spec.AMIFamily = api.FamilyAL2023
	spec.AMISelectorTerms = []api.AMISelectorTerm{{Name: "amazon-eks-node-al2023-*-standard-*"}, {}}
	spec.SubnetSelectorTerms = []api.SubnetSelectorTerm{{ID: f.Subnets[1]}, {ID: f.Subnets[1]}, {Tags: map[string]string{"absent": "*"}}, {}}
	spec.SecurityGroupSelectorTerms = []api.SecurityGroupSelectorTerm{{Name: f.Cluster}, {ID: f.Group}}
	sizes, status := f.resolve(), &f.class.Status
	if len(status.AMIs) != 2 || !strings.HasSuffix(status.AMIs[0].Name, awstest.NewRelease) || len(status.Subnets) != 1 || status.Subnets[0].ZoneID == "" ||
		len(status.SecurityGroups) != 1 || !slices.Equal(sizes.Zones, []string{"us-east-1b"}) {
		t.Errorf("zones %v, status %+v", sizes.Zones, status)
	}

	// The standard policy does not reach a parameter of one's own.
	spec.AMISelectorTerms, f.class.Generation = []api.AMISelectorTerm{{SSMParameter: "/" + f.Cluster}}, 2
	if _, err := f.tryResolve(); err == nil || len(f.Denials()) != 1 || !strings.Contains(f.ready().Message, "ssm:GetParameter") {
		t.Errorf("error %v, Ready %+v", err, f.ready())
	}
	f.sdk = f.Config(awstest.AdminKey)
	f.restart()
	if f.resolve(); len(status.AMIs) != 1 || status.AMIs[0].ID != awstest.Images()[0].ID || f.ready().Status != "True" {
		t.Errorf("status %+v", status)
	}
}

func (f *fixture) useRole(role string) {
	f.class.Spec.InstanceProfile, f.class.Spec.Role = "", role
	f.class.Generation++
}

func TestProfilesFollowTheRole(t *testing.T) {
	f := newFixture(t)
	f.useRole(f.NodeRole())
	if _, _, err := f.ResolveClass(t.Context(), f.class, true); err != nil || len(f.Profiles()) > 0 {
		t.Fatalf("read-only: error %v, profiles %v", err, f.Profiles())
	}
	f.Inject("iam:AddRoleToInstanceProfile", 1, awstest.LoseReply)
	instance := f.launch(launchOf("a", 1, "m5.large"))[0]
	first := f.class.Status.InstanceProfile

	f.useRole(f.NodeRole() + "-next")
	if f.resolve(); f.ready().Reason != "RoleNotFound" {
		t.Errorf("Ready: %+v", f.ready())
	}
	_, err := iam.NewFromConfig(f.Config(awstest.AdminKey)).CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: &f.class.Spec.Role, AssumeRolePolicyDocument: new("{}")})
	f.must(err)
	f.resolve()
	f.wait(time.Hour)
	if f.resolve(); f.ready().Status != "True" || f.class.Status.InstanceProfile == first || len(f.Profiles()) != 2 {
		t.Fatalf("the old profile must stay while an instance has it: %v, Ready %+v", f.Profiles(), f.ready())
	}
	for gone := false; !gone; f.must(err) {
		gone, err = f.Terminate(t.Context(), instance.ProviderId)
	}
	f.wait(5 * time.Minute) // Leftovers are not looked for at every resolution.
	if f.resolve(); !slices.Equal(f.Profiles(), []string{f.class.Status.InstanceProfile}) {
		t.Errorf("profiles: %v", f.Profiles())
	}
	if f.must(f.ReleaseClass(t.Context(), f.class)); len(f.Profiles()) > 0 {
		t.Errorf("profiles after the release: %v", f.Profiles())
	}
}

func TestKarpentersProfileIsTakenOverAndAStrangersIsNot(t *testing.T) {
	for _, region := range []string{awstest.Region, "eu-west-1"} {
		f := newFixture(t)
		admin, name := iam.NewFromConfig(f.Config(awstest.AdminKey)), f.Cluster+"_123"
		_, createErr := admin.CreateInstanceProfile(t.Context(), &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Tags: []types.Tag{
			{Key: new("kubernetes.io/cluster/" + f.Cluster), Value: new("owned")}, {Key: new("topology.kubernetes.io/region"), Value: &region},
			{Key: new("karpenter.k8s.aws/ec2nodeclass"), Value: &f.class.Name},
		}})
		_, addErr := admin.AddRoleToInstanceProfile(t.Context(), &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: new(f.NodeRole())})
		f.must(errors.Join(createErr, addErr))
		f.useRole(f.NodeRole())
		f.class.Status.InstanceProfile = name
		f.resolve()
		reused := f.class.Status.InstanceProfile == name
		f.class.Status.InstanceProfile = name
		f.must(f.ReleaseClass(t.Context(), f.class))
		if ours := region == awstest.Region; reused != ours || slices.Contains(f.Profiles(), name) == ours {
			t.Errorf("a profile of %s: reused %t, and %v are left", region, reused, f.Profiles())
		}
	}
}
