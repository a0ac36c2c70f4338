package awstest

import (
	"strings"
	"time"
)

// Check is one of an instance's status checks, by the name of its element in a reply.
type Check string

// The status checks.
const (
	InstanceCheck Check = "instanceStatus"
	SystemCheck   Check = "systemStatus"
	EBSCheck      Check = "attachedEbsStatus"
)

// Status is what is wrong with an instance.
type Status struct {
	// Failing holds since when each check has failed.
	Failing map[Check]time.Time
	Events  []ScheduledEvent
}

// ScheduledEvent is due in a week.
type ScheduledEvent struct{ Code, Description string }

// SetStatus replaces the status of an instance that exists.
func (s *StandIn) SetStatus(id string, status Status) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.instance(id).Status = status
}

func (s *StandIn) describeInstanceStatus(c *Call) Reply {
	var items []string
	for _, i := range s.instances {
		if passes, unknown := c.filters(i.Status.filterValues); unknown != "" {
			return c.unknownFilter(unknown)
		} else if passes && s.visible(i) && i.State == "running" {
			items = append(items, element("instanceId", i.ID)+element("availabilityZone", i.Zone)+i.Status.xml())
		}
	}
	return c.pagedReply("instanceStatusSet", items, pageLimit)
}

func (s Status) summary(check Check) string {
	if _, failing := s.Failing[check]; failing {
		return "impaired"
	}
	return "ok"
}

func (s Status) filterValues(name string) (has []string, known bool) {
	if name == "event.code" {
		for _, event := range s.Events {
			has = append(has, event.Code)
		}
		return has, true
	}
	check, known := map[string]Check{"instance-status.status": InstanceCheck, "system-status.status": SystemCheck, "attached-ebs-status.status": EBSCheck}[name]
	return []string{s.summary(check)}, known
}

func (s Status) xml() string {
	var out strings.Builder
	for _, check := range []Check{InstanceCheck, SystemCheck, EBSCheck} {
		detail := element("status", "passed")
		if since, failing := s.Failing[check]; failing {
			detail = element("status", "failed") + element("impairedSince", since.UTC().Format(time.RFC3339))
		}
		out.WriteString("<" + string(check) + ">" + element("status", s.summary(check)) +
			"<details><item>" + element("name", "reachability") + detail + "</item></details></" + string(check) + ">")
	}
	out.WriteString("<eventsSet>")
	for _, event := range s.Events {
		out.WriteString("<item>" + element("code", event.Code) + element("description", event.Description) +
			element("notBefore", time.Now().AddDate(0, 0, 7).UTC().Format(time.RFC3339)) + "</item>")
	}
	return out.String() + "</eventsSet>"
}
