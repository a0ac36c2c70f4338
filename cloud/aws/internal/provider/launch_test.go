package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

func TestAnErrorIsDefiniteOnlyIfNothingCanHaveLaunched(t *testing.T) {
	f := newFixture(t)
	refusal, quota := awstest.Fail(http.StatusBadRequest, "InvalidParameterValue"), awstest.Fail(http.StatusBadRequest, "MaxSpotInstanceCountExceeded")
	throttle, lose := awstest.Fault(awstest.Throttle), awstest.Fault(awstest.LoseReply)
	for i, test := range []struct {
		faults []awstest.Fault
		want   string
	}{
		{[]awstest.Fault{throttle, lose, throttle}, "launched 1, got 1, shortages 0"},
		{[]awstest.Fault{throttle, throttle, throttle, throttle, throttle}, "launched 0, definite"},
		{[]awstest.Fault{lose, throttle, throttle, throttle, throttle}, "launched 1, unknown"},
		{[]awstest.Fault{refusal}, "launched 0, definite"},
		{[]awstest.Fault{lose, refusal}, "launched 1, unknown"},
		{[]awstest.Fault{awstest.Fail(http.StatusInternalServerError, "InternalError"), refusal}, "launched 0, unknown"},
		{[]awstest.Fault{quota}, "launched 0, got 0, shortages 2"},
		{[]awstest.Fault{lose, quota}, "launched 1, unknown"},
	} {
		request, before := f.prepare(launchOf(fmt.Sprint("claim-", i), 1, "m5.large", "m5.xlarge")), len(f.running())
		for _, fault := range test.faults {
			f.Inject(createFleet, 1, fault)
		}
		result, err := f.Launch(t.Context(), request)
		got := fmt.Sprintf("got %d, shortages %d", len(result.Instances), len(result.Shortages))
		if errors.Is(err, cloud.ErrUnknown) {
			got = "unknown"
		} else if err != nil {
			got = "definite"
		}
		if got = fmt.Sprintf("launched %d, %s", len(f.running())-before, got); got != test.want {
			t.Errorf("case %d: %s (%v), want %s", i, got, err, test.want)
		}
	}

	request := f.prepare(launchOf("restarted", 1, "m5.large"))
	f.Inject(createFleet, 1, quota)
	if _, err := f.restart().Launch(t.Context(), request); !errors.Is(err, cloud.ErrUnknown) {
		t.Errorf("after a restart a refusal gave %v", err)
	}
}

func TestErrorsInsideAReply(t *testing.T) {
	f := newFixture(t)
	f.refuse("InvalidParameterValue")
	result, err := f.Launch(t.Context(), f.prepare(launchOf("a", 1, "m5.large", "m5.xlarge")))
	if err == nil || errors.Is(err, cloud.ErrUnknown) || strings.Count(err.Error(), "InvalidParameterValue") != 1 || len(result.Shortages) > 0 {
		t.Errorf("result %v, error %v", result, err)
	}
	f.refuse("AuthFailure.ServiceLinkedRoleCreationNotPermitted")
	result, err = f.Launch(t.Context(), f.prepare(launchOf("b", 1, "m5.large", "m5.xlarge")))
	if err != nil || len(result.Shortages) != 1 || result.Shortages[0].InstanceType != "" || result.Shortages[0].CapacityType != pb.CapacityType_CAPACITY_TYPE_SPOT {
		t.Errorf("all spot must be barred: result %v, error %v", result, err)
	}
}

func TestSubnetsAreChosenByFreeAddresses(t *testing.T) {
	f := newFixture(t)
	large, small := f.Subnets[0], f.Subnets[3]
	// 280 nodes of 58 pods leave the large subnet with fewer addresses than the small one.
	pending := f.prepare(launchOf("big", 280, "m5.xlarge"))
	if got := f.launch(launchOf("a", 1, "m5.large"))[0].Subnet; !strings.Contains(pending, large) || got != small {
		t.Errorf("with a launch under way, the next went to %s", got)
	}

	f.restart()
	f.resolve()
	f.refuse("InsufficientFreeAddressesInSubnet")
	if result, err := f.Launch(t.Context(), f.prepare(launchOf("b", 1, "m5.large"))); err == nil || len(result.Shortages) > 0 {
		t.Errorf("a zone with another subnet must not be barred: %v, %v", result, err)
	}
	request := f.prepare(launchOf("c", 1, "m5.large"))
	if result, err := f.Launch(t.Context(), request); !strings.Contains(request, small) || err != nil || len(result.Shortages) != 1 {
		t.Errorf("the zone's last subnet must be tried, and then the zone barred: %v, %v", result, err)
	}
}

func TestTheTemplateCarriesTheClass(t *testing.T) {
	f := newFixture(t)
	f.must(yaml.UnmarshalStrict([]byte(`
tags: {team: "a&b=c", Name: fixed}
detailedMonitoring: true
associatePublicIPAddress: false
ipPrefixCount: 2
connectionTracking: {udpTimeout: 45}
metadataOptions: {httpPutResponseHopLimit: 2}
blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100G, volumeType: gp3, iops: 4000, kmsKeyID: key}}]`), &f.class.Spec))
	launch := launchOf("a", 1, "g4dn.xlarge")
	launch.Labels = model.Labels{}.With("karpenter.k8s.aws/instance-tenancy", "dedicated")
	f.must(f.TagInstance(t.Context(), f.launch(launch)[0].ProviderId, "claim", "node"))
	if tags := f.running()[0].Tags; tags["team"] != "a&b=c" || tags["Name"] != "fixed" || tags["karpenter.sh/nodeclaim"] != "claim" || tags["karp.sh/launch"] != "a/1" {
		t.Errorf("tags: %v", tags)
	}
	if len(f.Templates()) != 1 {
		t.Fatalf("%d templates", len(f.Templates()))
	}
	for _, template := range f.Templates() {
		for key, want := range map[string]string{
			"ImageId":                 awstest.Images()[2].ID,
			"IamInstanceProfile.Name": "nodes", "Monitoring.Enabled": "true", "Placement.Tenancy": "dedicated",
			"MetadataOptions.HttpTokens": "required", "MetadataOptions.HttpPutResponseHopLimit": "2",
			"BlockDeviceMapping.1.Ebs.VolumeSize": "94", "BlockDeviceMapping.1.Ebs.Iops": "4000", "BlockDeviceMapping.1.Ebs.KmsKeyId": "key",
			"NetworkInterface.1.AssociatePublicIpAddress": "false", "NetworkInterface.1.Ipv4PrefixCount": "2",
			"NetworkInterface.1.ConnectionTrackingSpecification.UdpTimeout": "45", "NetworkInterface.1.SecurityGroupId.1": f.Group,
		} {
			if got := template.Get("LaunchTemplateData." + key); got != want {
				t.Errorf("%s is %q, want %q", key, got, want)
			}
		}
	}
}

func TestTemplatesKeepOutOfReservationsAndTurnOnEnclaves(t *testing.T) {
	for want, asked := range map[string]bool{"none false default": false, " true default": true} {
		f := newFixture(t)
		f.config.NoReservations = asked
		f.restart()
		launch := launchOf("a", 1, "m5.xlarge")
		launch.Enclaves = asked
		f.launch(launch)
		var got []string
		for _, template := range f.Templates() {
			for _, key := range []string{"CapacityReservationSpecification.CapacityReservationPreference", "EnclaveOptions.Enabled", "Placement.Tenancy"} {
				got = append(got, template.Get("LaunchTemplateData."+key))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTemplatesAreSharedRemadeAndSwept(t *testing.T) {
	f := newFixture(t)
	// Two images, and two pod limits on one of them.
	types := []string{"m5.large", "m5.xlarge", "m5.2xlarge", "m6g.large"}
	f.launch(launchOf("a", 1, types...))
	created := f.Calls("ec2:CreateLaunchTemplate")
	request := f.prepare(launchOf("b", 1, types...))
	if len(f.Templates()) != 3 || f.Calls("ec2:CreateLaunchTemplate") != created {
		t.Errorf("%d templates, or a like launch made more", len(f.Templates()))
	}
	for name := range f.Templates() {
		_, err := ec2.NewFromConfig(f.Config(awstest.AdminKey)).DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &name})
		f.must(err)
		break
	}
	if result, err := f.Launch(t.Context(), request); err != nil || len(result.Instances) != 1 {
		t.Errorf("with a template deleted: %v, %v", result, err)
	}

	f.wait(time.Hour)
	f.restart()
	if f.resolve(); len(f.Templates()) != 3 {
		t.Error("a new process deleted templates that a repeat may need")
	}
	f.wait(time.Hour)
	f.launch(launchOf("c", 1, "m5.large"))
	if f.resolve(); len(f.Templates()) != 1 {
		t.Errorf("%d templates are left, want the one in use", len(f.Templates()))
	}
	if f.must(f.ReleaseClass(t.Context(), f.class)); len(f.Templates()) > 0 {
		t.Error("templates outlive their class")
	}
}

func TestDamagedRequestsAreNotSent(t *testing.T) {
	f := newFixture(t)
	request := f.prepare(launchOf("a", 1, "m5.large"))
	for _, change := range [][2]string{{`"version":1`, `"version":3`}, {`"in":[0]`, `"in":[7]`}, {`"count":1`, `"count":5000`}, {"owned", "shared"}, {"{", ""}} {
		if _, err := f.Launch(t.Context(), strings.Replace(request, change[0], change[1], 1)); err == nil || f.Calls(createFleet) > 0 {
			t.Errorf("a request with %s was sent", change[1])
		}
	}
}

func TestTheFenceStopsRetries(t *testing.T) {
	f := newFixture(t)
	request, lost := f.prepare(launchOf("a", 1, "m5.large")), errors.New("the lease was lost")
	f.Inject(createFleet, 1, func(c *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		f.fenced.Store(&lost)
		return awstest.Throttle(c, serve)
	})
	if _, err := f.Launch(t.Context(), request); !errors.Is(err, lost) || f.Calls(createFleet) != 1 || len(f.running()) > 0 {
		t.Errorf("%d calls, error %v", f.Calls(createFleet), err)
	}
}

func TestExpiredCredentialsAreRenewed(t *testing.T) {
	f := newFixture(t)
	issued := 0
	f.sdk.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		issued++
		return aws.Credentials{AccessKeyID: fmt.Sprint("key", issued), SecretAccessKey: "dummy"}, nil
	}))
	f.Inject("ec2:DescribeInstances", awstest.Always, func(c *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		if c.AccessKey == "key1" {
			return c.Error(http.StatusBadRequest, "RequestExpired", "Request has expired.")
		}
		return serve()
	})
	if _, err := f.restart().Instances(t.Context()); err != nil || issued != 2 {
		t.Errorf("%d credentials issued, error %v", issued, err)
	}
}

func TestOtherOwnersInstancesAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	const pool, class = "karpenter.sh/nodepool", "karpenter.k8s.aws/ec2nodeclass"
	owner := "kubernetes.io/cluster/" + f.Cluster
	for i, tags := range []map[string]string{
		{owner: "owned", pool: "p", class: "c"}, {owner + "2": "owned", pool: "p", class: "c"}, {owner: "shared", pool: "p", class: "c"}, {owner: "owned"},
	} {
		f.Add(awstest.Instance{ID: fmt.Sprint("i-", i), Zone: zoneA, Tags: tags})
	}
	// Even with a role that may do anything.
	f.sdk = f.Config(awstest.AdminKey)
	if listed, err := f.restart().Instances(t.Context()); err != nil || len(listed) != 1 || listed[0].ProviderId != "aws:///us-east-1a/i-0" {
		t.Errorf("listed %v, error %v", listed, err)
	}
	for _, id := range []string{"aws:///z/i-1", "aws:///z/i-2", "aws:///z/i-3", "aws:///z/i-*", "gce:///z/i-0", ""} {
		if gone, err := f.Terminate(t.Context(), id); gone || err == nil || len(f.running()) != 4 {
			t.Errorf("%q: gone %t, error %v", id, gone, err)
		}
	}
}

func TestAnInstanceIsNotGoneWhileUnlistedOrShuttingDown(t *testing.T) {
	f := newFixture(t)
	f.Change(func(w *awstest.World) { w.ListingDelay = time.Hour })
	id := f.launch(launchOf("a", 1, "m5.large"))[0].ProviderId
	if gone, err := f.Terminate(t.Context(), id); gone || err != nil {
		t.Errorf("gone %t, error %v", gone, err)
	}
	f.Change(func(w *awstest.World) { w.ListingDelay, w.SlowShutdown = 0, true })
	for range 2 {
		if gone, err := f.Terminate(t.Context(), id); gone || err != nil || len(f.running()) > 0 {
			t.Errorf("it must be shutting down: gone %t, error %v", gone, err)
		}
	}
	if listed, err := f.Instances(t.Context()); err != nil || len(listed) != 1 || !listed[0].Ending {
		t.Errorf("listed %v, error %v", listed, err)
	}
}

func TestManyInstancesArePagedAndEndedInBatches(t *testing.T) {
	const count = 250
	f := newFixture(t)
	f.launch(launchOf("a", count, "m5.large"))
	f.Add(awstest.Instance{ID: "i-0fffffffffffffffff", Zone: zoneA, Tags: f.running()[0].Tags, Protected: true})
	listed, err := f.Instances(t.Context())
	if err != nil || len(listed) != count+1 {
		t.Fatalf("%d listed, error %v", len(listed), err)
	}
	var calls sync.WaitGroup
	for i, instance := range listed {
		calls.Go(func() {
			if _, err := f.Terminate(t.Context(), instance.ProviderId); (err != nil) != (i == count) {
				t.Errorf("%s: %v", instance.ProviderId, err)
			}
		})
	}
	calls.Wait()
	if calls := f.Calls("ec2:TerminateInstances"); len(f.running()) != 1 || calls > count/2 {
		t.Errorf("%d run after %d calls", len(f.running()), calls)
	}
}

func TestAPrioritizedLaunchGoesByTheOrderOfItsOptions(t *testing.T) {
	for _, capacityType := range []pb.CapacityType{pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pb.CapacityType_CAPACITY_TYPE_SPOT} {
		for prioritized, want := range map[bool]string{false: "m5.large", true: "m5.2xlarge"} {
			f := newFixture(t)
			// The first and the third share a template, and the first is sold out.
			launch := launchOf("a", 1, "m5.large", "m5.2xlarge", "m5.large")
			launch.Prioritized, launch.Options[2].Zone = prioritized, "us-east-1b"
			for _, o := range launch.Options {
				o.CapacityType = capacityType
			}
			f.Change(func(w *awstest.World) {
				w.Refusal = func(instanceType, zone string, _ bool) string {
					return map[bool]string{true: "InsufficientInstanceCapacity"}[instanceType == "m5.large" && zone == zoneA]
				}
			})
			if got := f.launch(launch)[0].Offering; got.InstanceType != want || got.CapacityType != capacityType {
				t.Errorf("%s, prioritized %t: got %v, want %s", capacityType, prioritized, got, want)
			}
		}
	}
}
