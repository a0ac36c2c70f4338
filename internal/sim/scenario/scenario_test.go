package scenario_test

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// head is three lines long.
const head = `duration: 1h
manifests:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}
`

func reserved(fields string) string {
	return head + "world:\n  cloud:\n    reservations:\n    - {instanceType: m5.large, zone: us-east-1a, count: 2, " + fields + "}\n"
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"":                                          "s.yaml: the file is empty",
		head[len("duration: 1h"):]:                  "duration: must be given",
		"duration: 1h":                              "manifests: there is no object",
		"duration: 9000h\n" + head[13:]:             "s.yaml:1: error: duration: must be given, above 0 and at most a year",
		head + "timelime: []":                       `s.yaml:4: error: timelime: unknown key "timelime"; did you mean "timeline"?`,
		head + "  - absent.yaml":                    "s.yaml:4: error: absent.yaml",
		head + "  - {kind: Pod, apiVersion: v1}":    "s.yaml:4: error:",
		head + "catalog: [{name: x}]":               "s.yaml:4: error: catalog:",
		head + "settings: {guarb: false}":           `did you mean "guard"?`,
		head + "world: {boot: -1s}":                 "s.yaml:4: error: world.boot: must be from 0",
		head + "world:\n  pods:\n  - {exitCode: 1}": "s.yaml:6: error: world.pods[0].exitCode: needs runFor",
		head + "world: {nodes: [{instanceType: t3a.larg, neverJoins: true}]}": `there is no instance type "t3a.larg"; did you mean "t3a.large"?`,
		head + "world: {nodes: [{first: 1}]}":                                 "world.nodes[0]: does nothing",
		head + "world: {cloud: {quotas: {reserved: 1}}}":                      `no capacity type "reserved"; use one of on-demand, spot`,
		reserved("id: r1"):                                                           "s.yaml:7: error: world.cloud.reservations[0].id: must be cr-",
		reserved("id: cr-1, kind: block"):                                            "ends: must be given for a block",
		reserved("id: cr-1, kind: blocks"):                                           `did you mean "block"?`,
		reserved("id: cr-1, usedByOthers: 3"):                                        "usedByOthers: must be from 0 to count",
		reserved("id: cr-1") + "timeline: [{cancelReservation: cr-2}]":               `there is no reservation "cr-2"`,
		reserved("id: cr-1") + "timeline: [{reclaimReservation: {id: cr-1}}]":        "only a reservation with kind: interruptible",
		reserved("id: cr-1") + "timeline: [{resizeReservation: {id: cr-1}}]":         "needs count or usedByOthers",
		reserved("id: cr-1") + "timeline: [{reserve: {id: cr-1}}]":                   `another reservation has the ID "cr-1"`,
		head + "world: {cloud: {placementGroups: [{name: g, strategy: partition}]}}": "partitions: must be given, from 1 to 7",
		head + "timeline: [{zonalShift: {for: 1m}}]":                                 "zonalShift.zone: must be given",
		head + "timeline:\n- {at: 1m}":                                               "s.yaml:5: error: timeline[0]: has no action",
		head + "timeline:\n- {at: 2h, newImage: true}":                               "timeline[0].at: 2h0m0s is not within",
		head + "timeline:\n- {at: 10, newImage: true}":                               "s.yaml:5: error: timeline[0].at:",
		head + "timeline:\n- {every: 1ms, newImage: true}":                           "timeline[0].every: must be from 1s",
		head + "timeline:\n- {newImage: true, restart: {}}":                          "has several actions (restart, newImage)",
		head + "timeline:\n- {delete: deploymnet/web}":                               `no kind "deploymnet"; did you mean "Deployment"?`,
		head + "timeline:\n- {scale: {object: deployment/webb, replicas: 1}}":        `there is no Deployment "webb"; did you mean "web"?`,
		head + "timeline:\n- {scale: {object: deployment/web}}":                      "needs either replicas or by",
		head + "timeline:\n- {scale: {object: deployment/web, replicas: 99999999}}":  "scale.replicas: must be from 0",
		head + "timeline:\n- {validate: false, apply: pool.yaml}":                    "only a v1 NodePool or EC2NodeClass that is written inline",
	} {
		if err := os.WriteFile("s.yaml", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := scenario.Load("s.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", strings.TrimPrefix(text, head), err, want)
		}
	}
}

func TestApplyWithoutValidationPrunesAndRemembers(t *testing.T) {
	s, err := scenario.Load("../../../examples/incidents/dropped-requirements.yaml")
	if err != nil {
		t.Fatal(err)
	}
	pool := s.Timeline[0].Apply.Objects[0].(*api.NodePool)
	spec, applied := pool.Spec.Template.Spec, pool.Annotations[corev1.LastAppliedConfigAnnotation]
	if len(spec.Taints) > 0 || len(spec.Requirements) != 4 || spec.ExpireAfter != "720h" || !strings.Contains(applied, `"taints:":[`) {
		t.Errorf("the pool has %+v, and was applied as %s", spec, applied)
	}
}

func TestAKindThatIsPassedOverIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("s.yaml", []byte(head+"  - {apiVersion: v1, kind: Service, metadata: {name: web}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := scenario.Load("s.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0].Message, `not simulated: ["Service"]`) {
		t.Errorf("got the warnings %v", s.Warnings)
	}
}
