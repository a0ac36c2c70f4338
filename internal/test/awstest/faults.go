package awstest

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Fault stands between a call and its answer. serve carries the call out.
type Fault func(c *Call, serve func() Reply) Reply

// Always is a number of times that does not run out.
const Always = -1

type injection struct {
	fault Fault
	left  int
}

// Inject applies a fault to the next tries of an action, after those injected before.
func (s *StandIn) Inject(action string, times int, fault Fault) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.faults[action] = append(s.faults[action], &injection{fault, times})
}

// Heal takes away an action's faults.
func (s *StandIn) Heal(action string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.faults, action)
}

func (s *StandIn) faultFor(c *Call) Fault {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	action := c.action()
	if c.dry() {
		action += " dry"
	}
	s.calls[action]++
	if at := slices.IndexFunc(s.faults[action], func(i *injection) bool { return i.left != 0 }); at >= 0 {
		s.faults[action][at].left--
		return s.faults[action][at].fault
	}
	return func(_ *Call, serve func() Reply) Reply { return serve() }
}

// Fail answers with an error, and does nothing.
func Fail(status int, code string) Fault {
	return func(c *Call, _ func() Reply) Reply { return c.Error(status, code, "injected") }
}

// Throttle is EC2's answer to too many requests.
func Throttle(c *Call, _ func() Reply) Reply {
	return c.Error(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
}

// IPv6Services has DescribeCluster give a range of IPv6 addresses, which moto cannot be told to.
func IPv6Services(cidr string) Fault {
	return func(_ *Call, serve func() Reply) Reply {
		body := strings.NewReplacer("serviceIpv4Cidr", "serviceIpv6Cidr", ServiceCIDR, cidr).Replace(string(serve().body))
		return Reply{status: http.StatusOK, body: []byte(body)}
	}
}

// LoseReply carries the call out, and hangs up.
func LoseReply(_ *Call, serve func() Reply) Reply {
	serve()
	return Reply{}
}

// Slow carries the call out after a delay, unless the caller has given up by then.
func Slow(delay time.Duration) Fault {
	return func(c *Call, serve func() Reply) Reply { return serveAfter(time.After(delay), c, serve) }
}

// Hang holds the call until release is closed, or the caller gives up.
func Hang(release <-chan struct{}) Fault {
	return func(c *Call, serve func() Reply) Reply { return serveAfter(release, c, serve) }
}

func serveAfter[T any](signal <-chan T, c *Call, serve func() Reply) Reply {
	select {
	case <-signal:
		return serve()
	case <-c.request.Context().Done():
		return Reply{}
	}
}
