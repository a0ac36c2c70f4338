package provider

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const (
	runDry    = "ec2:RunInstances dry"
	onlyM5    = "{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}"
	onlyArm   = "{key: kubernetes.io/arch, operator: In, values: [arm64]}"
	dedicated = "{key: karpenter.k8s.aws/instance-tenancy, operator: NotIn, values: [default]}"
)

func (f *fixture) addPool(name, requirements string) *api.NodePool {
	f.Helper()
	pool := &api.NodePool{}
	f.must(yaml.UnmarshalStrict([]byte("{metadata: {name: "+name+"}, spec: {template: {metadata: {labels: {team: a}}, spec: {requirements: ["+
		requirements+"], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}}}"), pool))
	f.pools = append(f.pools, pool)
	return pool
}

func (f *fixture) allowOnly(allowed func(instanceType, subnet, tenancy string) bool) {
	f.Change(func(w *awstest.World) {
		w.Forbids = func(instanceType, subnet, tenancy string) bool { return !allowed(instanceType, subnet, tenancy) }
	})
}

func (f *fixture) allowTypes(prefix string) {
	f.allowOnly(func(instanceType, _, _ string) bool { return strings.HasPrefix(instanceType, prefix) })
}

func (f *fixture) warnings() string {
	if sound := meta.FindStatusCondition(f.class.Status.Conditions, "ConfigurationSound"); sound != nil {
		return sound.Reason + ": " + sound.Message
	}
	return ""
}

func TestTheDryRunGoesByThePool(t *testing.T) {
	for name, c := range map[string]struct {
		requirements, allowedType, allowedTenancy string
		// allowedSubnet counts from one. With zero, all are.
		allowedSubnet, calls int
		denied               bool
	}{
		"its family":              {requirements: onlyM5, allowedType: "m5.", calls: 1},
		"its one type":            {requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [m5.2xlarge]}", allowedType: "m5.2xlarge", calls: 1},
		"its second type":         {requirements: onlyM5, allowedType: "m5.xlarge", calls: 5},
		"its tenancy":             {requirements: dedicated, allowedTenancy: "dedicated", calls: 1},
		"shared, given a choice":  {requirements: "{key: karpenter.k8s.aws/instance-tenancy, operator: Exists}", allowedTenancy: "default", calls: 1},
		"its zone":                {requirements: "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}", allowedSubnet: 2, calls: 1},
		"its last subnet":         {allowedSubnet: 3, calls: 4},
		"spot, and its own label": {requirements: "{key: karpenter.sh/capacity-type, operator: In, values: [spot]}, {key: tier, operator: Exists}", calls: 1},
		"none of its types":       {requirements: onlyArm, allowedType: "m5.", calls: 4, denied: true},
		"not its tenancy":         {requirements: onlyArm, allowedTenancy: "dedicated", calls: 4, denied: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addPool("pool", c.requirements)
			f.allowOnly(func(instanceType, subnet, tenancy string) bool {
				return strings.HasPrefix(instanceType, c.allowedType) && strings.HasPrefix(tenancy, c.allowedTenancy) &&
					(c.allowedSubnet == 0 || subnet == f.Subnets[c.allowedSubnet-1])
			})
			f.resolve()
			ready := f.ready()
			if (ready.Reason == "RunInstancesAuthCheckFailed") != c.denied || (ready.Status == "True") == c.denied || c.denied && !strings.Contains(ready.Message, "m6g.large") {
				t.Errorf("Ready: %+v", ready)
			}
			if calls := f.Calls(runDry); calls != c.calls || len(f.Templates()) > 0 {
				t.Errorf("%d dry runs, want %d; %d templates are left", calls, c.calls, len(f.Templates()))
			}
		})
	}
}

func TestADeniedPoolDoesNotStopTheOthers(t *testing.T) {
	f := newFixture(t)
	f.allowTypes("m5.")
	f.addPool("arm", onlyArm)
	f.addPool("intel", onlyM5)
	f.addPool("foreign", onlyArm).Spec.Template.Spec.NodeClassRef.Name = "other"
	f.resolve()
	if got := f.warnings(); !strings.HasPrefix(got, "DryRunDenied: pool arm: ") || strings.Count(got, "pool ") != 1 || len(f.launch(launchOf("a", 1, "m5.large"))) != 1 {
		t.Errorf("warnings %q, Ready %+v", got, f.ready())
	}
	if _, err := f.Launch(t.Context(), f.prepare(launchOf("b", 1, "m6g.large"))); err == nil {
		t.Error("the stand-in launched a type that its policy forbids")
	}
	calls := f.Calls(runDry)
	f.allowTypes("")
	if f.resolve(); f.Calls(runDry) != calls || f.warnings() == "" {
		t.Errorf("the answers were not kept: %d dry runs, and then %d", calls, f.Calls(runDry))
	}
	f.wait(11 * time.Minute)
	if f.resolve(); f.warnings() != "" {
		t.Errorf("once the policy is mended: %s", f.warnings())
	}
}

func TestATypeThatRunsIsTriedNext(t *testing.T) {
	f := newFixture(t)
	f.launch(launchOf("a", 1, "m5.2xlarge"))
	f.allowTypes("m5.2xlarge")
	f.restart()
	before := f.Calls(runDry)
	if f.resolve(); f.ready().Status != "True" || f.Calls(runDry)-before != len(f.Subnets)+1 {
		t.Errorf("%d dry runs; Ready: %+v", f.Calls(runDry)-before, f.ready())
	}
}

// dryRun does as preflight does.
func (f *fixture) dryRun(pool *api.NodePool) error {
	f.Helper()
	examiner, err := NewExaminer(f.Provider)
	f.must(err)
	f.class.Status, _, err = f.ResolveClass(f.Context(), f.class, true)
	f.must(err)
	return examiner.DryRun(f.Context(), f.class, pool)
}

func TestARefusalIsAnAnswerButLeavesTheClassReady(t *testing.T) {
	const noProfile = "Value (p) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name"
	for name, c := range map[string]struct {
		code, message     string
		ownsProfile, open bool
	}{
		"a disk":                     {code: "InvalidBlockDeviceMapping"},
		"a value":                    {code: "InvalidParameterValue"},
		"a combination":              {code: "InvalidParameterCombination"},
		"a profile of the user's":    {code: "InvalidParameterValue", message: noProfile},
		"a profile yet to be made":   {code: "InvalidParameterValue", message: noProfile, ownsProfile: true, open: true},
		"a template not yet visible": {code: "InvalidLaunchTemplateName.NotFoundException", open: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if c.ownsProfile {
				f.class.Spec.Role, f.class.Spec.InstanceProfile = f.NodeRole(), ""
				f.Inject("iam:GetInstanceProfile", awstest.Always, awstest.Fail(http.StatusNotFound, "NoSuchEntity"))
			}
			f.Inject(runDry, awstest.Always, func(call *awstest.Call, _ func() awstest.Reply) awstest.Reply {
				return call.Error(http.StatusBadRequest, c.code, c.message)
			})
			err := f.dryRun(f.addPool("intel", onlyM5))
			if err == nil || errors.Is(err, cloud.ErrUnknown) != c.open || !strings.Contains(err.Error(), c.code) || strings.Contains(err.Error(), "m5.xlarge") == c.open {
				t.Errorf("from outside: %v", err)
			}
			if c.ownsProfile {
				return // A leader would make the profile, which takes moto.
			}
			if f.resolve(); f.ready().Status != "True" || strings.Contains(f.warnings(), c.code) == c.open {
				t.Errorf("to a leader: Ready %+v, warnings %q", f.ready(), f.warnings())
			}
		})
	}
}

func TestOtherTypesAreTriedAfterARefusal(t *testing.T) {
	f := newFixture(t)
	pool, refusal := f.addPool("intel", onlyM5), awstest.Fail(http.StatusBadRequest, "InvalidParameterCombination")
	f.Inject(runDry, len(f.Subnets), refusal)
	if err := f.dryRun(pool); err != nil || f.Calls(runDry) != len(f.Subnets)+1 {
		t.Errorf("after %d dry runs: %v", f.Calls(runDry), err)
	}
	f.allowTypes("none")
	f.Inject("ec2:CreateFleet dry", len(f.Subnets), refusal)
	if f.resolve(); f.ready().Status != "True" || !strings.Contains(f.warnings(), "InvalidParameterCombination") {
		t.Errorf("with the other types denied: Ready %+v, warnings %q", f.ready(), f.warnings())
	}
}

func TestADryRunFromOutsideLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.allowTypes("m5.")
	f.must(f.dryRun(f.addPool("intel", onlyM5)))
	f.must(f.dryRun(nil))
	for requirements, want := range map[string]string{onlyArm: "explicit deny", onlyArm + "," + onlyM5: "allows no instance type"} {
		if err := f.dryRun(f.addPool("pool", requirements)); err == nil || errors.Is(err, cloud.ErrUnknown) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", requirements, err)
		}
	}
	f.Inject(runDry, awstest.Always, awstest.Fail(http.StatusServiceUnavailable, "Unavailable"))
	if err := f.dryRun(nil); !errors.Is(err, cloud.ErrUnknown) {
		t.Errorf("with no answer: %v", err)
	}
	if left := len(f.Templates()) + len(f.running()) + len(f.Profiles()); left > 0 {
		t.Errorf("%d things are left in the account", left)
	}
}
