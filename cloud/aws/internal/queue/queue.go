// Package queue reads the interruption notices that EventBridge puts on an SQS queue.
package queue

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

const (
	waitSeconds       = 20
	visibilitySeconds = 20
)

// Queue is safe for concurrent use.
type Queue struct {
	account *account.Account
	name    string
	url     atomic.Pointer[string]
}

// New makes a reader of the named queue.
func New(a *account.Account, name string) *Queue { return &Queue{account: a, name: name} }

func (q *Queue) locate(ctx context.Context) (*string, error) {
	if url := q.url.Load(); url != nil {
		return url, nil
	}
	out, err := q.account.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
	if err != nil {
		return nil, account.Brief(err)
	}
	q.url.Store(out.QueueUrl)
	return out.QueueUrl, nil
}

// Find fails unless the queue can be looked up.
func (q *Queue) Find(ctx context.Context) error {
	_, err := q.locate(ctx)
	return err
}

// Receive waits some seconds for messages. They come again unless they are deleted.
func (q *Queue) Receive(ctx context.Context) ([]cloud.Notice, error) {
	url, err := q.locate(ctx)
	if err != nil {
		return nil, err
	}
	out, err := q.account.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: url, MaxNumberOfMessages: 10, WaitTimeSeconds: waitSeconds, VisibilityTimeout: visibilitySeconds,
	})
	if err != nil {
		return nil, account.Brief(err)
	}
	var notices []cloud.Notice
	for _, message := range out.Messages {
		notices = append(notices, cloud.Notice{Receipt: aws.ToString(message.ReceiptHandle), Interruptions: parse(aws.ToString(message.Body))})
	}
	return notices, nil
}

// Delete takes a message off the queue.
func (q *Queue) Delete(ctx context.Context, notice cloud.Notice) error {
	url, err := q.locate(ctx)
	if err != nil {
		return err
	}
	_, err = q.account.SQS.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: &notice.Receipt})
	if account.HasCode(err, "ReceiptHandleIsInvalid") {
		return nil // It is gone, or will come again with a new receipt.
	}
	return account.Brief(err)
}

// event is EventBridge's envelope, with the details of all the kinds that matter.
type event struct {
	Version    string
	Source     string
	DetailType string `json:"detail-type"`
	Time       string
	Detail     struct {
		InstanceID                 string `json:"instance-id"`
		State                      string
		Service, EventTypeCategory string
		AffectedEntities           []struct{ EntityValue string }
	}
}

// parse gives nothing for a message that is unreadable or of no concern.
func parse(body string) []*pb.Interruption {
	var e event
	if json.Unmarshal([]byte(body), &e) != nil || e.Version != "0" {
		return nil
	}
	kind := e.kind()
	if kind == pb.Interruption_KIND_UNSPECIFIED {
		return nil
	}
	var sentMs int64
	if sent, err := time.Parse(time.RFC3339, e.Time); err == nil {
		sentMs = sent.UnixMilli()
	}
	ids := []string{e.Detail.InstanceID}
	for _, entity := range e.Detail.AffectedEntities {
		ids = append(ids, entity.EntityValue)
	}
	var interruptions []*pb.Interruption
	for _, id := range ids {
		if strings.HasPrefix(id, "i-") && len(id) <= 64 {
			interruptions = append(interruptions, &pb.Interruption{Kind: kind, InstanceId: id, SentMs: sentMs})
		}
	}
	return interruptions
}

func (e *event) kind() pb.Interruption_Kind {
	switch e.Source + ": " + e.DetailType {
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		return pb.Interruption_KIND_SPOT_WARNING
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		return pb.Interruption_KIND_REBALANCE_ADVICE
	case "aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		return pb.Interruption_KIND_RESERVATION_WARNING
	case "aws.ec2: EC2 Instance State-change Notification":
		switch e.Detail.State {
		case "stopping", "stopped":
			return pb.Interruption_KIND_STOPPING
		case "shutting-down", "terminated":
			return pb.Interruption_KIND_TERMINATING
		}
	case "aws.health: AWS Health Event":
		if e.Detail.Service == "EC2" && e.Detail.EventTypeCategory == "scheduledChange" {
			return pb.Interruption_KIND_SCHEDULED_CHANGE
		}
	}
	return pb.Interruption_KIND_UNSPECIFIED
}
