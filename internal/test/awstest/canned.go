//go:build !e2e

package awstest

import (
	"crypto/md5" //nolint:gosec // SQS's checksum.
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// canned answers in moto's place, so that the launch protocol is tested with nothing installed.
type canned struct {
	account *Account

	mutex    sync.Mutex
	sent     int
	messages map[string]string
}

func newAccount(t testing.TB, cluster string) *Account {
	t.Helper()
	backend := &canned{messages: map[string]string{}}
	backend.account = &Account{
		StandIn: New(t, cluster, backend), Subnets: []string{"subnet-0a", "subnet-0b", "subnet-0c", "subnet-00"}, Group: "sg-01",
		send: func(body string) error {
			backend.mutex.Lock()
			defer backend.mutex.Unlock()
			backend.sent++
			backend.messages[strconv.Itoa(backend.sent)] = body
			return nil
		},
	}
	return backend.account
}

func (b *canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply := b.answer(c)
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body) // It goes to a recorder.
}

func (b *canned) answer(c *Call) Reply {
	switch c.action() {
	case "ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings":
		return cannedTypes(c)
	case "ec2:DescribeSubnets":
		var items []string
		zones, bits := subnetPlan()
		for i, id := range b.account.Subnets {
			if b.selects(c, id) {
				items = append(items, element("subnetId", id)+element("availabilityZone", zones[i])+element("availabilityZoneId", "id-of-"+zones[i])+
					element("availableIpAddressCount", strconv.Itoa(1<<(32-bits[i])-5)))
			}
		}
		return c.pagedReply("subnetSet", items, 3)
	case "ec2:DescribeSecurityGroups":
		if !b.selects(c, b.account.Group) {
			return c.xmlReply("")
		}
		return c.pagedReply("securityGroupInfo", []string{element("groupId", b.account.Group)}, 1)
	case "ec2:DescribeImages":
		var items []string
		for _, image := range Images() {
			if b.selects(c, image.ID) {
				items = append(items, element("imageId", image.ID)+element("name", image.Name)+element("architecture", image.Architecture)+element("creationDate", image.created()))
			}
		}
		return c.pagedReply("imagesSet", items, 2)
	case "ec2:CreateLaunchTemplate", "ec2:DeleteLaunchTemplate", "ec2:DescribeLaunchTemplates":
		return b.templates(c)
	case "eks:DescribeCluster":
		return Reply{status: http.StatusOK, body: []byte(`{"cluster":{"arn":"` + b.account.clusterARN() + `","endpoint":"https://cluster.example.com","certificateAuthority":{"data":"Y2E="},` +
			`"version":"` + KubernetesVersion + `","kubernetesNetworkConfig":{"serviceIpv4Cidr":"` + ServiceCIDR + `"}}}`)}
	case "sqs:GetQueueUrl", "sqs:ReceiveMessage", "sqs:DeleteMessage":
		return b.queue(c)
	default:
		return c.Error(http.StatusBadRequest, "NotCanned", c.action()+" needs moto")
	}
}

// selects goes by the first filter, which names either the resource or the cluster.
func (b *canned) selects(c *Call, id string) bool {
	wanted := values(c.form, "Filter.1.Value")
	return len(wanted) == 0 || slices.Contains(wanted, id) || wanted[0] == b.account.Cluster
}

func (b *canned) templates(c *Call) Reply {
	templates := b.account.Templates()
	if c.operation == "CreateLaunchTemplate" && templates[c.form.Get("LaunchTemplateName")] != nil {
		return c.Error(http.StatusBadRequest, "InvalidLaunchTemplateName.AlreadyExistsException", "The name is in use.")
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		items = append(items, element("launchTemplateName", name)+tagSet(tagsFor(templates[name], "TagSpecification", "launch-template")))
	}
	return c.pagedReply("launchTemplates", items, 2)
}

// queue never waits, and hides no message that it has handed out.
func (b *canned) queue(c *Call) Reply {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.messages, c.field("ReceiptHandle"))
	type message struct{ ReceiptHandle, Body, MD5OfBody string }
	var reply struct {
		QueueURL string `json:"QueueUrl"`
		Messages []message
	}
	reply.QueueURL = b.account.URL + "/" + path.Join("1", b.account.Cluster)
	for _, receipt := range slices.Sorted(maps.Keys(b.messages)) {
		body := b.messages[receipt]
		reply.Messages = append(reply.Messages, message{receipt, body, fmt.Sprintf("%x", md5.Sum([]byte(body)))}) //nolint:gosec // SQS's checksum.
	}
	return jsonReply(reply)
}
