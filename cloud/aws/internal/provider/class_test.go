package provider

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

func TestAliases(t *testing.T) {
	f := newFixture(t)
	f.Change(func(w *awstest.World) { w.Release = awstest.NewRelease })
	for alias, want := range map[string]string{
		"al2023@latest":                      "v20260201: g4dn.xlarge m5.2xlarge m5.large m5.xlarge m6g.large",
		"al2023@" + awstest.OldRelease:       "v20260101: g4dn.xlarge m5.2xlarge m5.large m5.xlarge m6g.large",
		"al2@" + awstest.OldRelease:          "v20260101: m5.2xlarge m5.large m5.xlarge",
		"bottlerocket@" + awstest.OldRelease: "v20260101: g4dn.xlarge inf2.xlarge m5.2xlarge m5.large m5.xlarge m6g.large",
		"bottlerocket@latest":                "v20260201: g4dn.xlarge inf2.xlarge m5.2xlarge m5.large m5.xlarge m6g.large",
	} {
		f.class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{Alias: alias}}
		sizes := f.resolve()
		name := f.class.Status.AMIs[0].Name
		got := name[strings.LastIndex(name, "-")+1:] + ":"
		for _, size := range sizes.Sizes {
			got += " " + size.InstanceType
		}
		if got != want || f.ready().Status != "True" {
			t.Errorf("%s: got %q, want %q; Ready %+v", alias, got, want, f.ready())
		}
	}
}

func TestMistakesAreConditions(t *testing.T) {
	f := newFixture(t)
	sound := f.class
	for spec, want := range map[string]string{
		"subnetSelectorTerms: [{tags: {karpenter.sh/discovery: typo}}]": "SubnetsNotFound: subnetSelectorTerms selects no subnet",
		"securityGroupSelectorTerms: [{id: sg-0404, tags: null}]":       "SecurityGroupsNotFound",
		"amiSelectorTerms: [{alias: al2023@v1}]":                        `AMINotFound: AWS publishes no AL2023 image of release "v1" for Kubernetes 1.34`,
		"placementGroupSelector: {name: typo}":                          `PlacementGroupNotFound: no placement group "typo" is available`,
		"kubelet: {clusterDNS: [dns]}":                                  "InvalidConfiguration: kubelet.clusterDNS",
		"kubelet: {kubeReserved: {cpu: some}}":                          "InvalidConfiguration: spec.kubelet.kubeReserved.cpu",
		"userData: " + strings.Repeat("x", 16<<10):                      "EC2 takes 16384",
	} {
		f.class = sound.DeepCopy()
		f.must(yaml.UnmarshalStrict([]byte(spec), &f.class.Spec))
		f.resolve()
		if ready := f.ready(); ready.Status != "False" || !strings.Contains(ready.Reason+": "+ready.Message, want) {
			t.Errorf("%.60s: Ready is %+v, want %q", spec, ready, want)
		}
		if _, err := f.Prepare(t.Context(), launchOf("a", 1, "m5.large"), f.class); err == nil {
			t.Errorf("%.60s: a launch was prepared", spec)
		}
	}
}

func TestDryRuns(t *testing.T) {
	f := newFixture(t)
	if _, _, err := f.ResolveClass(t.Context(), f.class, true); err != nil {
		t.Fatal(err)
	}
	for _, action := range f.Actions() {
		if !strings.Contains(action, ":Describe") && !strings.Contains(action, ":Get") {
			t.Errorf("a read-only resolution called %s", action)
		}
	}
	f.Inject("ec2:RunInstances dry", awstest.Always, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	if f.resolve(); f.ready().Reason != "RunInstancesAuthCheckFailed" {
		t.Errorf("Ready: %+v", f.ready())
	}
	f.Heal("ec2:RunInstances dry")
	denied := f.Calls("ec2:RunInstances dry")
	f.resolve()
	f.resolve()
	if calls := f.Calls("ec2:RunInstances dry") - denied; f.ready().Status != "True" || calls != 1 || len(f.Templates())+len(f.running()) > 0 {
		t.Errorf("%d dry runs left %d templates; Ready: %+v", calls, len(f.Templates()), f.ready())
	}
}

func TestAnOutageKeepsWhatWasKnown(t *testing.T) {
	f := newFixture(t)
	f.resolve()
	before := f.class.Status
	for _, action := range []string{"ssm:GetParameter", "ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"} {
		f.Inject(action, awstest.Always, awstest.Fail(http.StatusServiceUnavailable, "Unavailable"))
	}
	f.restart()
	sizes, err := f.tryResolve()
	if diff := cmp.Diff(before, f.class.Status); diff != "" || err == nil || len(sizes.GetSizes()) == 0 {
		t.Fatalf("error %v, %d sizes, and the status changed:\n%s", err, len(sizes.GetSizes()), diff)
	}
	if len(f.launch(launchOf("a", 1, "m5.large"))) != 1 {
		t.Error("nothing was launched")
	}

	// What was found for another spec does not count.
	f.class.Generation++
	if _, err := f.Prepare(t.Context(), launchOf("b", 1, "m5.large"), f.class); err == nil {
		t.Error("a launch was prepared from a stale status")
	}
	if _, err := f.tryResolve(); err == nil || f.ready().Status != "Unknown" || !strings.Contains(f.ready().Message, "GetParameter: Unavailable") {
		t.Errorf("error %v, Ready %+v", err, f.ready())
	}
}

func TestPricesFallBackAndRefresh(t *testing.T) {
	f := newFixture(t)
	check := func(when string, builtin bool, wantErr string, onDemand int64) {
		t.Helper()
		c, err := f.Catalog(t.Context())
		if (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) || c == nil {
			t.Fatalf("%s: error %v, want %q and a catalog", when, err, wantErr)
		}
		offerings := c.Types[slices.IndexFunc(c.Types, func(t *pb.InstanceType) bool { return t.Name == "m5.large" })].Offerings
		if c.BuiltinPrices != builtin || c.ModelledSpot != builtin || offerings[0].PriceMicros != onDemand || (offerings[1].PriceMicros == onDemand) != builtin {
			t.Errorf("%s: built-in %t, offerings %v", when, c.BuiltinPrices, offerings)
		}
	}
	down := awstest.Fail(http.StatusServiceUnavailable, "Unavailable")
	f.Change(func(w *awstest.World) { w.PricePercent = 200 })
	f.Inject("pricing:GetProducts", account.Attempts, down)
	f.Inject("ec2:DescribeSpotPriceHistory", account.Attempts, down)
	check("at first", true, "using the built-in us-east-1 prices", 96_000)
	check("once AWS answers", false, "", 192_000)

	f.Change(func(w *awstest.World) { w.PricePercent = 300 })
	f.wait(13 * time.Hour)
	// The second page fails: a part of the list must not replace the whole.
	f.Inject("pricing:GetProducts", 1, func(_ *awstest.Call, serve func() awstest.Reply) awstest.Reply { return serve() })
	f.Inject("pricing:GetProducts", account.Attempts, down)
	check("in a later outage", false, "GetProducts: Unavailable", 192_000)
	check("after it", false, "", 288_000)
}

func TestATypeWithNoListPriceStays(t *testing.T) {
	f := newFixture(t)
	sold := func(name string) string {
		t.Helper()
		c, err := f.Catalog(t.Context())
		f.must(err)
		at := slices.IndexFunc(c.Types, func(t *pb.InstanceType) bool { return t.Name == name })
		if at < 0 {
			return "not listed"
		}
		var kinds []string
		for _, o := range c.Types[at].Offerings {
			if o.Zone == zoneA {
				kinds = append(kinds, model.CapacityTypeLabel(o.CapacityType))
			}
		}
		return strings.Join(kinds, " ")
	}
	f.Change(func(w *awstest.World) { w.Unlisted = []string{"m5.large"} })
	if got := sold("m5.large"); got != "spot" {
		t.Errorf("a type that never had a price: %s", got)
	}
	f.Change(func(w *awstest.World) { w.Unlisted = []string{"m5.xlarge"} })
	f.wait(13 * time.Hour)
	if got := sold("m5.large") + "; " + sold("m5.xlarge"); got != "on-demand spot; on-demand spot" {
		t.Errorf("after another incomplete answer: %s", got)
	}
	f.Inject("ec2:DescribeSpotPriceHistory", awstest.Always, awstest.Fail(http.StatusServiceUnavailable, "Unavailable"))
	f.restart()
	if c, _ := f.Catalog(t.Context()); !slices.ContainsFunc(c.GetTypes(), func(t *pb.InstanceType) bool { return t.Name == "m5.xlarge" && len(t.Offerings) == 0 }) {
		t.Error("a type with no price at all is not listed, so its nodes would drift")
	}
}

func TestDroppedKeysAreAWarningOnAReadyClass(t *testing.T) {
	f := newFixture(t)
	f.class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{Alias: "bottlerocket@latest"}}
	f.class.Spec.UserData = "[settings.kubernetes]\nunknown-setting = 1"
	f.launch(launchOf("a", 1, "m5.large"))
	if got := f.warnings(); !strings.HasPrefix(got, "UserDataIgnored") || !strings.Contains(got, "unknown-setting") || strings.Contains(f.running()[0].UserData, "unknown") {
		t.Errorf("warnings %q, user data:\n%s", got, f.running()[0].UserData)
	}
	f.class.Spec.UserData = ""
	if f.resolve(); f.warnings() != "" {
		t.Errorf("without the key: %s", f.warnings())
	}
}

func TestImagesAndSubnetsHaveTheirOwnIntervals(t *testing.T) {
	f := newFixture(t)
	f.config.ImageLife, f.config.SubnetLife = time.Hour, 10*time.Minute
	f.restart()
	f.resolve()
	first := f.class.Status.AMIs[0].ID
	f.Change(func(w *awstest.World) { w.Release = awstest.NewRelease })
	for _, step := range []struct {
		wait             time.Duration
		edit             int64
		images, subnets  bool
		hasTheNewRelease bool
	}{
		{wait: time.Minute},
		{wait: 10 * time.Minute, subnets: true},
		{wait: 50 * time.Minute, images: true, subnets: true, hasTheNewRelease: true},
		{edit: 1, images: true, subnets: true, hasTheNewRelease: true},
	} {
		images, subnets := f.Calls("ec2:DescribeImages"), f.Calls("ec2:DescribeSubnets")
		f.wait(step.wait)
		f.class.Generation += step.edit
		f.resolve()
		if f.Calls("ec2:DescribeImages") > images != step.images || f.Calls("ec2:DescribeSubnets") > subnets != step.subnets ||
			(f.class.Status.AMIs[0].ID != first) != step.hasTheNewRelease || f.ready().Status != "True" {
			t.Errorf("%+v: %d more calls for images and %d for subnets; status %+v", step, f.Calls("ec2:DescribeImages")-images, f.Calls("ec2:DescribeSubnets")-subnets, f.class.Status)
		}
	}
}

func TestAnAuthorityThatOnlyEKSGivesIsReadAgain(t *testing.T) {
	f := newFixture(t)
	f.config.Cluster.CA = func() ([]byte, error) { return nil, nil }
	f.restart()
	f.Change(func(w *awstest.World) { w.CA = []byte("old") })
	before := f.resolve().Hashes
	f.Change(func(w *awstest.World) { w.CA = []byte("new") })
	after := f.resolve().Hashes
	f.launch(launchOf("a", 1, "m5.large"))
	config, err := f.running()[0].Nodeadm()
	if told := string(config.Spec.Cluster.CertificateAuthority); err != nil || told != "new" || len(before) != 1 || before[0].Hash == after[0].Hash {
		t.Errorf("hashes %v and %v; the node is told %q, error %v", before, after, told, err)
	}
}

func TestUnreadableMessagesCanBeAcknowledged(t *testing.T) {
	f := newFixture(t)
	f.Send(t, "not JSON")
	notices, err := f.Notices(t.Context())
	if err != nil || len(notices) != 1 || len(notices[0].Interruptions) > 0 || f.Calls("sqs:DeleteMessage") > 0 {
		t.Fatalf("notices %v, error %v", notices, err)
	}
	if f.must(f.Acknowledge(t.Context(), notices[0])); f.Calls("sqs:DeleteMessage") != 1 {
		t.Error("the message was not deleted")
	}
}

// The other tests show that the standard policy is enough only if the stand-in can say no.
func TestTheStandInEnforcesThePolicy(t *testing.T) {
	f := newFixture(t)
	ctx, client := t.Context(), ec2.NewFromConfig(f.sdk)
	request := f.prepare(launchOf("a", 1, "m5.large"))
	result, err := f.Launch(ctx, request)
	f.must(err)
	f.Add(awstest.Instance{ID: "i-0"})
	_, zones := client.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	_, template := client.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("bare"), LaunchTemplateData: &types.RequestLaunchTemplateData{}})
	_, tag := client.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{f.running()[0].ID}, Tags: account.Tags{"team": "a"}.List()})
	_, terminate := client.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{"i-0"}})
	_, fleet := f.Launch(ctx, strings.Replace(request, "eks:eks-cluster-name", "other", 1))
	for i, err := range []error{zones, template, tag, terminate, fleet} {
		if !account.IsDenied(err) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if denials := f.Denials(); len(denials) != 5 || len(f.running()) != len(result.Instances)+1 {
		t.Errorf("denials: %q", denials)
	}
}
