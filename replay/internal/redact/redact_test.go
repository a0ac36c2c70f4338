package redact

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/karp-sh/karp/proto"
)

// loggedFields returns every field that an event or a snapshot can hold.
func loggedFields() map[protoreflect.FullName]protoreflect.FieldDescriptor {
	all := map[protoreflect.FullName]protoreflect.FieldDescriptor{}
	var add func(protoreflect.MessageDescriptor)
	add = func(m protoreflect.MessageDescriptor) {
		for i := range m.Fields().Len() {
			field := m.Fields().Get(i)
			if all[field.FullName()] != nil {
				return
			}
			if all[field.FullName()] = field; field.Message() != nil {
				add(field.Message())
			}
		}
	}
	add((&pb.Event{}).ProtoReflect().Descriptor())
	add((&pb.Snapshot{}).ProtoReflect().Descriptor())
	return all
}

func redacted(t *testing.T, m proto.Message) string {
	t.Helper()
	a := newAliases()
	if err := a.rewrite(proto.Clone(m).ProtoReflect()); err != nil {
		t.Fatal(err)
	}
	a.settle()
	if err := a.rewrite(m.ProtoReflect()); err != nil {
		t.Fatal(err)
	}
	return prototext.Format(m)
}

func TestEveryStringFieldHasARule(t *testing.T) {
	fields, all := loggedFields(), rules()
	for name, field := range fields {
		if field.Kind() == protoreflect.StringKind && all[name] == nil {
			t.Errorf("%s has no rule: add it to fieldsByRule", name)
		}
	}
	for name := range all {
		if fields[name] == nil || fields[name].Kind() != protoreflect.StringKind {
			t.Errorf("there is a rule for %s, which is no string field of the log", name)
		}
	}
}

func TestOnlyTheCloudsAndKarpsOwnWordsSurvive(t *testing.T) {
	public := []protoreflect.Name{"instance_type", "zone", "zones", "code", "build", "cloud"}
	for name, field := range loggedFields() {
		if field.Kind() != protoreflect.StringKind {
			continue
		}
		kind, err := protoregistry.GlobalTypes.FindMessageByName(field.Parent().FullName())
		if err != nil {
			t.Fatal(err)
		}
		m, planted := kind.New(), protoreflect.ValueOfString("secret secret/secret:secret=secret [secret, secret].secret")
		if field.IsList() {
			m.Mutable(field).List().Append(planted)
		} else {
			m.Set(field, planted)
		}
		want := slices.Contains(public, field.Name()) ||
			slices.Contains([]protoreflect.Name{"Zone", "InstanceType", "TimeZone", "ConditionUpdate"}, field.Parent().Name())
		if got := redacted(t, m.Interface()); strings.Contains(got, "secret") != want {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestNoReasonKeepsAName(t *testing.T) {
	for code := range pb.Reason_Code_name {
		for _, text := range []string{"secret", "secret=secret:secret", "secret secret/secret", "secret secret [secret, secret]", "secret:80/secret", "volumes of secret"} {
			reason := &pb.Reason{Code: pb.Reason_Code(code), Subject: text, Detail: text}
			if got := redacted(t, &pb.HostMemory{Kept: []*pb.Reason{reason}, Warned: []string{reason.Code.String() + " " + text}}); strings.Contains(got, "secret") {
				t.Errorf("got %s", got)
			}
		}
	}
}

func TestAReplicaSetIsStillNamedAfterItsDeploymentAndHash(t *testing.T) {
	template := func(hash string) *pb.PodTemplate {
		return &pb.PodTemplate{
			Namespace: "shop", Owner: &pb.Owner{Kind: "ReplicaSet", Name: "secret-" + hash}, Labels: []*pb.Label{{Key: "pod-template-hash", Value: hash}},
		}
	}
	rollout := &pb.Reason{Code: pb.Reason_CODE_ROLLOUT, Subject: "shop/secret"}
	stranded := &pb.Reason{Code: pb.Reason_CODE_PODS_WOULD_STRAND, Subject: "ReplicaSet shop/secret-secreta"}
	s := &pb.Snapshot{
		Settings: &pb.Settings{EvictionMicros: 1}, Templates: []*pb.PodTemplate{template("secreta"), template("secretb")},
		Hosts: []*pb.Host{{Memory: &pb.HostMemory{Kept: []*pb.Reason{rollout, stranded}}}},
	}
	if got := redacted(t, s); strings.Contains(got, "secret") {
		t.Fatalf("got %s", got)
	}
	for _, revision := range s.Templates {
		if got, want := revision.Namespace+"/"+revision.Owner.Name, rollout.Subject+"-"+revision.Labels[0].Value; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if first := s.Templates[0]; stranded.Subject != "ReplicaSet "+first.Namespace+"/"+first.Owner.Name {
		t.Errorf("got %s for %v", stranded.Subject, first)
	}
}

func TestHashesAreReplacedAndUnknownFieldsRefused(t *testing.T) {
	template := &pb.PodTemplate{Id: 987654321, Workload: 123456789}
	if redacted(t, template); template.Id == 987654321 || template.Workload == 123456789 || template.Id == template.Workload {
		t.Errorf("got %v", template)
	}
	template.ProtoReflect().SetUnknown([]byte("\xfa\x7f\x06secret"))
	if err := newAliases().rewrite(template.ProtoReflect()); err == nil {
		t.Error("a field from a newer build was let through")
	}
}

func TestAliasesSortAsTheirNamesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		const letters = "akz0./-"
		text := []byte{'a' + byte(random.IntN(26))}
		for range random.IntN(4) {
			text = append(text, letters[random.IntN(len(letters))], letters[random.IntN(4)])
		}
		return string(text)
	}
	for range 200 {
		a := newAliases()
		var keys []string
		for key := range a.publicKeys {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for range 20 {
			near := keys[random.IntN(len(keys))]
			keys = append(keys, word(), near[:random.IntN(len(near)+1)]+word())
		}
		slices.Sort(keys)
		keys = slices.Compact(keys)
		for _, key := range keys {
			a.key(key)
		}
		a.settle()
		for i, key := range keys[1:] {
			if a.key(keys[i]) >= a.key(key) {
				t.Fatalf("%q < %q became %q and %q", keys[i], key, a.key(keys[i]), a.key(key))
			}
			if prefix := "karpenter.k8s.aws/"; strings.HasPrefix(key, prefix) != strings.HasPrefix(a.key(key), prefix) {
				t.Fatalf("%q became %q", key, a.key(key))
			}
		}
	}
}

func TestAFailingCallDoesNotGiveAwayItsNodeClass(t *testing.T) {
	if got := redacted(t, &pb.CloudHealth{Operation: "node class secret"}); strings.Contains(got, "secret") || !strings.Contains(got, "node class ") {
		t.Errorf("got %s", got)
	}
}
