// Package awstest is AWS on loopback, for tests. A StandIn answers what the emulator moto lacks or gets
// wrong (fleets, instances, reservations, placement groups, zonal shifts, prices, public image parameters,
// paging), allows only what Karpenter's standard IAM policy does, injects faults, and passes the rest on.
package awstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

const (
	// Region is the only region.
	Region = "us-east-1"
	// ControllerKey is the access key of the role with the standard policy. Any key but AdminKey is.
	ControllerKey = "controller"
	// AdminKey is the access key that meets no policy and no fault.
	AdminKey = "admin"
)

// StandIn is one account with one cluster. It is safe for concurrent use.
type StandIn struct {
	URL, Cluster string

	upstream http.Handler

	mutex     sync.Mutex
	calls     map[string]int
	denials   []string
	faults    map[string][]*injection
	world     World
	templates map[string]url.Values
	profiles  map[string]map[string]string
	fleets    map[string]fleet
	instances []*Instance
	// These two are by ID.
	reservations map[string]*Reservation
	groups       map[string]*PlacementGroup
}

// World is how the account behaves.
type World struct {
	// Types names the instance types that exist. All do if it is empty.
	Types []string
	// Release is the release of the images that `latest` stands for.
	Release string
	// Refusal gives the error code for one more instance of an offering, or "" if it can be had.
	// It must not call the stand-in.
	Refusal func(instanceType, zone string, spot bool) string
	// Forbids is an organisation's policy: it denies the launches for which it is true. Such a denial fails no test.
	// It must not call the stand-in.
	Forbids func(instanceType, subnet, tenancy string) bool
	// CA, if set, is the certificate authority that EKS gives for the cluster.
	CA []byte
	// Unlisted names the types that the price list leaves out, although EC2 sells them.
	Unlisted []string
	// LinuxOnly names amd64 types that it does not list with Windows.
	LinuxOnly []string
	// ListingDelay is how long EC2 denies a new instance.
	ListingDelay time.Duration
	// SlowShutdown keeps instances shutting down. Otherwise they have ended by the next listing.
	SlowShutdown bool
	// Granted, unless it is nil, narrows the role to these actions.
	Granted []string
	// Withheld names the types of resource that the role may not launch with: capacity-reservation or placement-group.
	Withheld []string
	// Shifts are listed as they are, even once they have expired.
	Shifts []Shift
	// NoZonalShift is a cluster for which zonal shift has not been enabled.
	NoZonalShift bool
	// PricePercent scales all prices.
	PricePercent int64
}

// New starts a stand-in in front of a backend. The test fails if the policy denies a call, unless
// the test has taken note of that with Denials.
func New(t testing.TB, cluster string, upstream http.Handler) *StandIn {
	t.Helper()
	s := &StandIn{
		Cluster: cluster, upstream: upstream, world: World{Release: OldRelease, PricePercent: 100},
		calls: map[string]int{}, faults: map[string][]*injection{}, templates: map[string]url.Values{},
		profiles: map[string]map[string]string{}, fleets: map[string]fleet{},
		reservations: map[string]*Reservation{}, groups: map[string]*PlacementGroup{},
	}
	server := httptest.NewServer(s)
	s.URL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		if denials := s.Denials(); len(denials) > 0 {
			t.Errorf("the standard IAM policy denies: %s", strings.Join(denials, "; "))
		}
	})
	return s
}

// Config sets up the SDK to reach the stand-in and nothing else. It reads no file and no variable.
func (s *StandIn) Config(accessKey string) aws.Config {
	return aws.Config{Region: Region, BaseEndpoint: &s.URL, Credentials: credentials.NewStaticCredentialsProvider(accessKey, "dummy", "")}
}

// Env is Config for another process.
func (s *StandIn) Env(accessKey string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
	}
}

// Change alters the world.
func (s *StandIn) Change(change func(*World)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.world)
}

// Calls counts the controller's tries of an action, such as "ec2:CreateFleet". Dry runs count
// under "ec2:CreateFleet dry".
func (s *StandIn) Calls(action string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.calls[action]
}

// Actions lists all that the controller has tried.
func (s *StandIn) Actions() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.calls))
}

// Denials returns and forgets what the policy has denied.
func (s *StandIn) Denials() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	denials := s.denials
	s.denials = nil
	return denials
}

// Call is one request.
type Call struct {
	// AccessKey is the one that signed it.
	AccessKey string

	service, operation string
	request            *http.Request
	body               []byte
	form               url.Values
}

func (c *Call) action() string { return c.service + ":" + c.operation }
func (c *Call) dry() bool      { return c.form.Get("DryRun") == "true" }

// Form returns the parameters of a call to EC2, IAM or STS.
func (c *Call) Form() url.Values { return c.form }

// field reads a text field of a JSON request.
func (c *Call) field(name string) string {
	var fields map[string]json.RawMessage
	var value string
	if json.Unmarshal(c.body, &fields) != nil || json.Unmarshal(fields[name], &value) != nil {
		return ""
	}
	return value
}

func readCall(r *http.Request) (*Call, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	scope := strings.Split(credential, "/")
	if len(scope) < 5 {
		return nil, fmt.Errorf("%s %s is not signed", r.Method, r.URL)
	}
	c := &Call{AccessKey: scope[0], service: scope[3], request: r, body: body}
	switch target := r.Header.Get("X-Amz-Target"); {
	case target != "":
		c.operation = target[strings.LastIndexByte(target, '.')+1:]
	case c.service == "ec2" || c.service == "iam" || c.service == "sts":
		c.form, err = url.ParseQuery(string(body))
		c.operation = c.form.Get("Action")
	case c.service == "eks" && r.Method == http.MethodGet && strings.Count(r.URL.Path, "/") == 2:
		c.operation = "DescribeCluster"
	case c.service == "arc-zonal-shift" && r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, managedResources):
		c.operation = "GetManagedResource"
	default:
		c.operation = r.Method + " " + r.URL.Path
	}
	return c, err
}

// Reply is an answer. The zero Reply closes the connection without one.
type Reply struct {
	status int
	header http.Header
	body   []byte
}

// Error is an error in the form of the call's service.
func (c *Call) Error(status int, code, message string) Reply {
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(message))
	switch c.service {
	case "ec2":
		return Reply{status: status, body: []byte("<Response><Errors>" + detail + "</Errors></Response>")}
	case "iam", "sts":
		return Reply{status: status, body: []byte("<ErrorResponse>" + detail + "</ErrorResponse>")}
	case "s3":
		return Reply{status: status, body: []byte(detail)}
	default:
		reply := jsonReply(map[string]string{"__type": code, "message": message})
		reply.status, reply.header = status, http.Header{"X-Amzn-Errortype": {code}}
		return reply
	}
}

func (c *Call) xmlReply(content string) Reply {
	return Reply{status: http.StatusOK, body: fmt.Appendf(nil, "<%[1]sResponse>%[2]s</%[1]sResponse>", c.operation, content)}
}

func jsonReply[T any](value T) Reply {
	body, err := json.Marshal(value)
	if err != nil {
		return Reply{status: http.StatusInternalServerError, body: []byte(err.Error())}
	}
	return Reply{status: http.StatusOK, body: body}
}

func (s *StandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var reply Reply
	if c.AccessKey == AdminKey {
		reply = s.answer(c)
	} else {
		reply = s.faultFor(c)(c, func() Reply {
			if denial, denied := s.authorize(c); denied {
				return denial
			}
			return s.answer(c)
		})
	}
	if reply.status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.header)
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body) // The caller may have been killed.
}

func (s *StandIn) answer(c *Call) Reply {
	if c.dry() {
		return c.Error(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	switch c.action() {
	case "ec2:CreateLaunchTemplate":
		return s.createTemplate(c)
	case "ec2:DeleteLaunchTemplate":
		return s.deleteTemplate(c)
	case "ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings":
		return s.describeTypes(c)
	case "iam:CreateInstanceProfile", "iam:DeleteInstanceProfile":
		return s.trackProfile(c)
	case "eks:DescribeCluster":
		return s.describeCluster(c)
	case "iam:ListInstanceProfiles":
		return s.listProfiles(c)
	}
	own := map[string]func(*Call) Reply{
		"ec2:CreateFleet": s.createFleet, "ec2:DescribeInstances": s.describeInstances, "ec2:CreateTags": s.createTags,
		"ec2:TerminateInstances": s.terminateInstances, "ec2:DescribeSpotPriceHistory": s.spotPrices, "pricing:GetProducts": s.products,
		"ec2:DescribeInstanceStatus": s.describeInstanceStatus, "ec2:DescribeCapacityReservations": s.describeReservations,
		"ec2:DescribePlacementGroups": s.describePlacementGroups, "arc-zonal-shift:GetManagedResource": s.getManagedResource,
	}[c.action()]
	if c.action() == "ssm:GetParameter" && strings.HasPrefix(c.field("Name"), "/aws/service/") {
		own = s.publicParameter
	}
	if own == nil {
		return s.forward(c, c.body)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return own(c)
}

func (s *StandIn) forward(c *Call, body []byte) (reply Reply) {
	request := c.request.Clone(c.request.Context())
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	recorder := httptest.NewRecorder()
	s.upstream.ServeHTTP(recorder, request)
	return Reply{recorder.Code, recorder.Header(), recorder.Body.Bytes()}
}
