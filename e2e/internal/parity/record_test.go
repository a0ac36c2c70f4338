package parity

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func form(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return values
}

func sampleRecord() *Record {
	template := func(name, pods string) url.Values {
		return form("Action", "CreateLaunchTemplate", "LaunchTemplateName", name, "LaunchTemplateData.ImageId", "ami-1",
			"LaunchTemplateData.UserData", base64.StdEncoding.EncodeToString([]byte("settings.pods = "+pods)),
			"LaunchTemplateData.SecurityGroupId.1", "sg-b", "LaunchTemplateData.SecurityGroupId.2", "sg-a")
	}
	fleet := form("ClientToken", "8c1f", "OnDemandOptions.AllocationStrategy", "lowest-price",
		"TagSpecification.1.ResourceType", "instance", "TagSpecification.1.Tag.1.Key", "cluster/test-1", "TagSpecification.1.Tag.1.Value", "owned")
	for config, offer := range map[string][2]string{"1": {"x/1a", "small"}, "2": {"x/2b", "large"}} {
		for key, value := range map[string]string{
			"LaunchTemplateSpecification.LaunchTemplateName": offer[0], "LaunchTemplateSpecification.Version": "1", "Overrides.1.Priority": config,
			"Overrides.1.InstanceType": offer[1], "Overrides.1.AvailabilityZone": "east-a", "Overrides.1.SubnetId": "subnet-test-1",
		} {
			fleet.Set("LaunchTemplateConfigs."+config+"."+key, value)
		}
	}
	return &Record{
		Names:     map[string]string{"test-1": "$CLUSTER", "subnet-test-1": "$SUBNET", "": "$CLAIM"},
		Instances: []Instance{{Type: "small", Zone: "east-a", ZoneID: "e-az1", Tags: map[string]string{"Name": "n"}}},
		Fleet:     fleet, Templates: map[string]url.Values{"x/1a": template("x/1a", "8"), "x/2b": template("x/2b", "30")},
		Claim: Object{
			Metadata: json.RawMessage(`{"uid":"1","finalizers":["b","a"],"labels":{"zone":"east-a","id":"e-az1","other":"east-b"}}`),
			Spec:     json.RawMessage(`{"requirements":[{"key":"k","operator":"In","values":["y","x"],"minValues":2}]}`),
			Status: json.RawMessage(`{"capacity":{"cpu":"1.5","memory":"1Gi","pods":"8","ephemeral-storage":"20414Mi"},"at":"2026-01-01T00:00:00Z",
				"conditions":[{"type":"Ready","status":"True","message":"fine","lastTransitionTime":"2026-01-01T00:00:00Z"}]}`),
		},
	}
}

func TestARecordsFactsHoldNoOrderAndNoMadeUpName(t *testing.T) {
	dir := t.TempDir()
	if err := sampleRecord().Save(dir, "row"); err != nil {
		t.Fatal(err)
	}
	got, err := LoadFacts(dir, "row")
	want := Facts{
		"instances": "1", "instance.tags.Name": "n",
		"claim.finalizers": "a,b", "claim.labels.zone": "$ZONE", "claim.labels.id": "$ZONE_ID", "claim.labels.other": "east-b",
		"claim.spec.requirements.k:In": "minValues=2 values=x,y", "claim.status.conditions.Ready": "status=True", "claim.status.at": "$TIME",
		"claim.status.capacity.cpu": "1500m", "claim.status.capacity.memory": "1024Mi", "claim.status.capacity.pods": "8",
		"claim.status.capacity.ephemeral-storage": "20414Mi", "claim.status.capacity.ephemeral-storage.GiB": "20",
		"fleet.ClientToken": "$TOKEN", "fleet.OnDemandOptions.AllocationStrategy": "lowest-price", "fleet.tags.instance.cluster/$CLUSTER": "owned",
		"fleet.offers.small.east-a": "$SUBNET", "fleet.offers.large.east-a": "$SUBNET", "fleet.offers.large.east-a.userdata.toml.settings.pods": "30",
		"template.LaunchTemplateName": "x/", "template.Version": "1", "template.ImageId": "ami-1", "template.SecurityGroupId": "sg-a,sg-b",
		"userdata.toml.settings.pods": "8",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEachChangeToALaunchShows(t *testing.T) {
	before, err := sampleRecord().Facts()
	if err != nil {
		t.Fatal(err)
	}
	for fact, change := range map[string]func(*Record){
		"template.NeverSeenBefore":                   func(r *Record) { r.Templates["x/1a"].Set("LaunchTemplateData.NeverSeenBefore", "1") },
		"template.ImageId":                           func(r *Record) { r.Fleet.Set("LaunchTemplateConfigs.1.Overrides.1.ImageId", "ami-2") },
		"template.Priority":                          func(r *Record) { r.Fleet.Set("OnDemandOptions.AllocationStrategy", "prioritized") },
		"fleet.offers.large.east-a.template.ImageId": func(r *Record) { r.Templates["x/2b"].Del("LaunchTemplateData.ImageId") },
		"fleet.Context":                              func(r *Record) { r.Fleet.Set("Context", "c") },
		"instances":                                  func(r *Record) { r.Instances = append(r.Instances, r.Instances[0]) },
		"profile.roles":                              func(r *Record) { r.Profile = &Profile{Roles: []string{"node"}} },
		"node.spec.taints.a:NoSchedule":              func(r *Record) { r.Node.Spec = json.RawMessage(`{"taints":[{"key":"a","effect":"NoSchedule"}]}`) },
	} {
		record := sampleRecord()
		change(record)
		after, err := record.Facts()
		if found := Compare("row", before, after); err != nil || !slices.ContainsFunc(found, func(d Difference) bool { return d.Fact == fact }) {
			t.Errorf("%s is not among %v (%v)", fact, found, err)
		}
	}
}

func TestARecordThatIsNotWholeIsAnError(t *testing.T) {
	for want, damage := range map[string]func(*Record){
		`"x/2b", which does not exist`: func(r *Record) { delete(r.Templates, "x/2b") },
		"does not offer small.east-b":  func(r *Record) { r.Instances[0].Zone = "east-b" },
	} {
		record := sampleRecord()
		damage(record)
		if _, err := record.Facts(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
