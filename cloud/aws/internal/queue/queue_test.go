package queue

import (
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	const (
		health = `{"service":%q,"eventTypeCategory":%q,"affectedEntities":[{"entityValue":"i-0a"},{"entityValue":"vol-1"},{"entityValue":"i-0b"}]}`
		state  = "EC2 Instance State-change Notification"
	)
	for _, test := range []struct{ version, source, detailType, detail, want string }{
		{"0", "aws.ec2", "EC2 Spot Instance Interruption Warning", `{"instance-id":"i-0a"}`, "KIND_SPOT_WARNING i-0a;"},
		{"0", "aws.ec2", "EC2 Instance Rebalance Recommendation", `{"instance-id":"i-0a"}`, "KIND_REBALANCE_ADVICE i-0a;"},
		{"0", "aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning", `{"instance-id":"i-0a"}`, "KIND_RESERVATION_WARNING i-0a;"},
		{"0", "aws.ec2", state, `{"instance-id":"i-0a","state":"stopped"}`, "KIND_STOPPING i-0a;"},
		{"0", "aws.ec2", state, `{"instance-id":"i-0a","state":"shutting-down"}`, "KIND_TERMINATING i-0a;"},
		{"0", "aws.ec2", state, `{"instance-id":"i-0a","state":"running"}`, ""},
		{"0", "aws.health", "AWS Health Event", fmt.Sprintf(health, "EC2", "scheduledChange"), "KIND_SCHEDULED_CHANGE i-0a;KIND_SCHEDULED_CHANGE i-0b;"},
		{"0", "aws.health", "AWS Health Event", fmt.Sprintf(health, "EC2", "issue"), ""},
		{"0", "aws.health", "AWS Health Event", fmt.Sprintf(health, "RDS", "scheduledChange"), ""},
		{"1", "aws.ec2", "EC2 Spot Instance Interruption Warning", `{"instance-id":"i-0a"}`, ""},
		{"0", "my.app", "EC2 Spot Instance Interruption Warning", `{"instance-id":"i-0a"}`, ""},
		{"0", "aws.ec2", "EC2 Spot Instance Interruption Warning", `[]`, ""},
	} {
		body := fmt.Sprintf(`{"version":%q,"time":"1970-01-01T00:00:07Z","source":%q,"detail-type":%q,"detail":%s}`, test.version, test.source, test.detailType, test.detail)
		got := ""
		for _, i := range parse(body) {
			if got += fmt.Sprintf("%s %s;", i.Kind, i.InstanceId); i.SentMs != 7000 {
				t.Errorf("sent at %d", i.SentMs)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", body, got, test.want)
		}
	}
}
