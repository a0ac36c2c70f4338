//go:build e2e

package parity

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const (
	classTag    = "karpenter.k8s.aws/ec2nodeclass"
	createFleet = "ec2:CreateFleet"
)

// recorder gathers what a site holds of each row. A row is known by the name of its class.
type recorder struct {
	*site.Site
	t     *testing.T
	names map[string]string

	mutex sync.Mutex
	// fleets are taken as they arrive, since idle launch templates are deleted.
	fleets map[string]fleet
}

type fleet struct {
	request   url.Values
	templates map[string]url.Values
}

func newRecorder(t *testing.T, s *site.Site) *recorder {
	r := &recorder{Site: s, t: t, fleets: map[string]fleet{}, names: namesOf(t, s)}
	s.Account.Inject(createFleet, awstest.Always, func(call *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		r.note(call.Form())
		return serve()
	})
	return r
}

// namesOf maps a site's made-up names to their placeholders.
func namesOf(t *testing.T, s *site.Site) map[string]string {
	authority := base64.StdEncoding.EncodeToString(must(os.ReadFile(s.Config.CAFile))(t))
	names := map[string]string{
		s.Account.Cluster: "$CLUSTER", s.Account.NodeRole(): "$ROLE", s.Account.Group: "$GROUP", s.Config.Host: "$ENDPOINT", authority: "$CA",
	}
	for i, id := range s.Account.Subnets {
		names[id] = "$SUBNET" + strconv.Itoa(i+1)
	}
	for _, image := range awstest.Images() {
		names[image.ID] = "$IMAGE(" + image.Name + ")"
	}
	return names
}

// expand puts a site's own names in place of the placeholders.
func expand(manifests string, names map[string]string) string {
	for name, placeholder := range names {
		manifests = strings.ReplaceAll(manifests, placeholder, name)
	}
	return manifests
}

func (r *recorder) note(request url.Values) {
	class, templates, named := "", r.Account.Templates(), map[string]url.Values{}
	for key := range request {
		if value := request.Get(key); value == classTag {
			class = request.Get(strings.TrimSuffix(key, "Key") + "Value")
		} else if templates[value] != nil {
			named[value] = templates[value]
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fleets[class] = fleet{request, named}
}

// stored is an object, both as its type and with the fields that karp's types lack.
type stored[T any] struct {
	typed T
	whole parity.Object
}

func list[T any](r *recorder, resource schema.GroupVersionResource, key func(*T) string) map[string]stored[T] {
	objects := map[string]stored[T]{}
	for _, item := range must(r.Dynamic.Resource(resource).List(r.t.Context(), metav1.ListOptions{}))(r.t).Items {
		unstructured.RemoveNestedField(item.Object, "metadata", "managedFields")
		var object stored[T]
		text, err := item.MarshalJSON()
		r.Must(errors.Join(err, json.Unmarshal(text, &object.typed), json.Unmarshal(text, &object.whole)))
		objects[key(&object.typed)] = object
	}
	return objects
}

func (r *recorder) records(rows parity.Table) map[string]*parity.Record {
	name := func(object *metav1.PartialObjectMetadata) string { return object.Name }
	classes := list(r, harness.Classes, func(class *api.EC2NodeClass) string { return class.Name })
	claims := list(r, harness.Claims, func(claim *api.NodeClaim) string { return claim.Spec.NodeClassRef.Name })
	pools, nodes := list(r, harness.Pools, name), list(r, schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, name)
	instances := r.Account.EverLaunched()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	records := map[string]*parity.Record{}
	for _, row := range rows {
		class, claim := classes[row.Name], claims[row.Name]
		record := &parity.Record{
			Names: maps.Clone(r.names), Fleet: r.fleets[row.Name].request, Templates: r.fleets[row.Name].templates,
			Class: class.whole, Pool: pools[row.Name].whole, Claim: claim.whole, Node: nodes[claim.typed.Status.NodeName].whole,
		}
		record.Names[string(class.typed.UID)] = "$CLASS_UID"
		if row.Claim == nil {
			record.Names[claim.typed.Name] = "$CLAIM"
		}
		if class.typed.Spec.Role != "" {
			record.Names[class.typed.Status.InstanceProfile] = madeProfile
		}
		for _, instance := range instances {
			if instance.Tags[classTag] == row.Name {
				record.Names[instance.ID] = "$INSTANCE"
				record.Instances = append(record.Instances, parity.Instance{
					Type: instance.Type, Zone: instance.Zone, ZoneID: zoneID(class.typed.Status.Subnets, instance.Zone), Tags: instance.Tags,
					Reservation: instance.Reservation, PlacementGroup: instance.PlacementGroup, Partition: instance.Partition,
				})
			}
		}
		records[row.Name] = record
	}
	return records
}

const madeProfile = "$PROFILE"

func zoneID(subnets []api.Subnet, zone string) string {
	if at := slices.IndexFunc(subnets, func(subnet api.Subnet) bool { return subnet.Zone == zone }); at >= 0 {
		return subnets[at].ZoneID
	}
	return ""
}

// awaitQuiet waits for the writes that nothing else waits for, such as a pool's usage, until no fact changes any more.
func (r *recorder) awaitQuiet(rows parity.Table) {
	const quiet = 6 * time.Second
	var last string
	r.Eventually("nothing changes any more", func() error {
		var now strings.Builder
		records := r.records(rows)
		for _, row := range rows {
			now.WriteString(must(records[row.Name].Facts())(r.t).String())
		}
		if now.String() == last {
			return nil
		}
		last = now.String()
		time.Sleep(quiet)
		return errors.New("it still does")
	})
}

func (r *recorder) save(rows parity.Table, dir string) {
	for row, record := range r.records(rows) {
		for name, placeholder := range record.Names {
			if name != "" && placeholder == madeProfile {
				record.Profile = r.profile(name)
			}
		}
		if err := record.Save(dir, row); err != nil {
			r.t.Errorf("row %s: %v", row, err)
		}
	}
}

func (r *recorder) profile(name string) *parity.Profile {
	profiles := iam.NewFromConfig(r.Account.Config(awstest.AdminKey))
	found := must(profiles.GetInstanceProfile(r.t.Context(), &iam.GetInstanceProfileInput{InstanceProfileName: &name}))(r.t).InstanceProfile
	profile := &parity.Profile{Path: *found.Path, Tags: map[string]string{}}
	for _, role := range found.Roles {
		profile.Roles = append(profile.Roles, *role.RoleName)
	}
	for _, tag := range found.Tags {
		profile.Tags[*tag.Key] = *tag.Value
	}
	return profile
}
