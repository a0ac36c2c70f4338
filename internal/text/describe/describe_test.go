package describe

import (
	"strings"
	"testing"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/karp-sh/karp/proto"
)

const awkward = "a\nb\x1b[2J\u202e"

func requireWorded(t *testing.T, what protoreflect.FullName, text string, seen map[string]bool) {
	t.Helper()
	switch {
	case text == "" || strings.Contains(text, "this build does not know"):
		t.Errorf("%s has no wording: %q", what, text)
	case strings.Contains(text, "%!") || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		t.Errorf("%s is not plain text: %q", what, text)
	case seen[text]:
		t.Errorf("%s reads like another: %q", what, text)
	}
	seen[text] = true
}

func everyValue[E interface {
	~int32
	protoreflect.Enum
}](t *testing.T, word func(E) string) {
	t.Helper()
	seen := map[string]bool{word(0): true}
	values := E(0).Descriptor().Values()
	for i := 1; i < values.Len(); i++ {
		requireWorded(t, values.Get(i).FullName(), word(E(values.Get(i).Number())), seen)
	}
}

func TestEveryEnumValueHasItsOwnWording(t *testing.T) {
	everyValue(t, func(code pb.Reason_Code) string {
		return Reason(&pb.Reason{Code: code, Subject: awkward, Detail: awkward, Amount: 2, Limit: 1, UntilMs: 1})
	})
	everyValue(t, Removal)
	everyValue(t, Cause)
	everyValue(t, podPhase)
	everyValue(t, func(kind pb.Measure_Kind) string {
		return Measure(&pb.Measure{Kind: kind, Cause: pb.Measure_CAUSE_PODS_FAILED, Owner: awkward})
	})
	everyValue(t, func(purpose pb.UpdateNode_Purpose) string { return updateNode(&pb.UpdateNode{Purpose: purpose}) })
}

// fill sets a field and all below it, with awkward text in every string.
func fill(m protoreflect.Message, field protoreflect.FieldDescriptor) {
	value := m.NewField(field)
	if field.IsList() {
		value = value.List().NewElement()
	}
	switch field.Kind() {
	case protoreflect.MessageKind:
		for i := range field.Message().Fields().Len() {
			fill(value.Message(), field.Message().Fields().Get(i))
		}
	case protoreflect.StringKind:
		value = protoreflect.ValueOfString(awkward)
	case protoreflect.EnumKind:
		value = protoreflect.ValueOfEnum(1)
	default:
	}
	if field.IsList() {
		m.Mutable(field).List().Append(value)
	} else {
		m.Set(field, value)
	}
}

func everyKind[M proto.Message](t *testing.T, zero M, word func(M, Names) string) {
	t.Helper()
	seen := map[string]bool{}
	kinds := zero.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range kinds.Len() {
		m, kind := proto.CloneOf(zero), kinds.Get(i)
		m.ProtoReflect().Set(kind, m.ProtoReflect().NewField(kind))
		if word(m, Names{}) == "" {
			t.Errorf("an empty %s has no wording", kind.FullName())
		}
		fill(m.ProtoReflect(), kind)
		requireWorded(t, kind.FullName(), word(m, Names{Pod: func(uint64) string { return awkward }}), seen)
	}
}

func TestEveryKindHasItsOwnWording(t *testing.T) {
	everyKind(t, &pb.Event{}, Event)
	everyKind(t, &pb.Decision{}, Decision)
}

func TestValues(t *testing.T) {
	for _, c := range [][2]string{
		{Price(75_200), "$0.0752/h"}, {Price(96_000), "$0.096/h"}, {Dollars(0), "$0.00"}, {Dollars(-1_500_000), "-$1.50"},
		{Dollars(1_234_567_000), "$1234.57"}, {Dollars(9_999_999), "$10.00"},
		{Duration(0), "0s"}, {Duration(250), "250ms"}, {Duration(10_000), "10s"}, {Duration(90_000), "1m30s"},
		{Duration(-90_000), "-1m30s"}, {Duration(3_600_000), "1h"}, {Duration(2_592_000_000), "30d"},
		{Time(1_700_000_000_999), "2023-11-14T22:13:20Z"},
		{Resources(&pb.Resources{CpuMillis: 100_000, MemoryBytes: 1536 << 20, Pods: 10}), "cpu 100, memory 1.5Gi, pods 10"},
		{Quantity("cpu", 250), "0.25"}, {Bytes(0), "0"}, {Bytes(1000), "1000"},
		{List(strings.Fields("a b c d e f g")), "a, b, c, d, e and 2 more"},
		{Word(pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED), "never registered"}, {Word(pb.Truth(9)), "unknown (9)"},
		{Clean("é " + awkward + "\xff"), `é a\nb\x1b[2J\u202e\ufffd`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTheEconomySaysHowMuchAndUntilWhen(t *testing.T) {
	const at = 1_700_000_000_000
	settled := func(obtainedMicros, retryMs int64) string {
		return settleMove(&pb.SettleMove{Move: 7, ExpectedMicros: 100_000, ObtainedMicros: obtainedMicros, RetryMs: retryMs})
	}
	for _, c := range [][2]string{
		{Reason(&pb.Reason{Code: pb.Reason_CODE_NOT_PAID_YET, Amount: 306_000, Limit: 50_000, UntilMs: at}),
			"save $0.306/h and cost $0.05 in disruption; unless demand returns, the waste will have lasted long enough at 2023-11-14T22:13:20Z"},
		{Reason(&pb.Reason{Code: pb.Reason_CODE_ROLLOUT, Subject: "shop/web", UntilMs: at}), "Deployment shop/web ends or, if that stalls, until 2023-11-14T22:13:20Z"},
		{Reason(&pb.Reason{Code: pb.Reason_CODE_SIZED_FOR_POOL, Amount: 100_000, Limit: 400_000}), "up to $0.40/h, to have room for pods to come; its own pods need only $0.10/h"},
		{Reason(&pb.Reason{Code: pb.Reason_CODE_RECENTLY_NEEDED, Limit: 300_000}), "within the last 5m"},
		{Reason(&pb.Reason{Code: pb.Reason_CODE_SURPLUS}), "the present demand"},
		{Settings(&pb.Settings{EvictionMicros: 10_000}), "an eviction is priced at $0.01;"},
		{settled(80_000, 0), "disruption 7 saved $0.08/h of the $0.10/h expected"},
		{settled(-300_000, 0), "disruption 7 added $0.30/h, where a saving of $0.10/h was expected"},
		{settled(0, at), "expected, so the nodes that came of it stay until 2023-11-14T22:13:20Z"},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("got %q, want %q in it", c[0], c[1])
		}
	}
}

func TestRefusalGoesPoolByPoolWithTheDecidingRuleFirst(t *testing.T) {
	got := Refusal([]*pb.Reason{
		{Pool: "general", Code: pb.Reason_CODE_POOL_REQUIREMENT, Subject: "kubernetes.io/arch", Count: 40},
		{Pool: "gpu", Code: pb.Reason_CODE_TAINT, Subject: "gpu:NoSchedule"},
		{Pool: "general", Code: pb.Reason_CODE_TOO_SMALL, Subject: "cpu", Amount: 64_000, Limit: 15_890, Count: 1},
	})
	want := "NodePool general: the pod needs cpu 64, and the roomiest type left has 15.89 free (rules out 1 offering); " +
		"the pool restricts kubernetes.io/arch (rules out 40 offerings). NodePool gpu: the pod does not tolerate the taint gpu:NoSchedule"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
