package awstest

import (
	"net/http"
	"strings"
	"time"
)

const managedResources = "/managedresources/"

// Shift is a zonal shift of the cluster.
type Shift struct {
	ZoneID string
	// Expires is zero for an autoshift, which has no end and is in a list of its own.
	Expires    time.Time
	NotApplied bool
	// Practice marks a practice run of zonal autoshift.
	Practice bool
}

func (s *StandIn) clusterARN() string {
	return "arn:aws:eks:" + Region + ":" + AccountID + ":cluster/" + s.Cluster
}

func (c *Call) managedResource() string {
	return strings.TrimPrefix(c.request.URL.Path, managedResources)
}

func (s *StandIn) getManagedResource(c *Call) Reply {
	if s.world.NoZonalShift || c.managedResource() != s.clusterARN() {
		return c.Error(http.StatusNotFound, "ResourceNotFoundException", "The resource was not found.")
	}
	type entry struct {
		AwayFrom      string `json:"awayFrom"`
		AppliedStatus string `json:"appliedStatus"`
		ShiftType     string `json:"shiftType,omitempty"`
		ExpiryTime    int64  `json:"expiryTime,omitempty"`
	}
	lists := map[string][]entry{"zonalShifts": {}, "autoshifts": {}}
	for _, shift := range s.world.Shifts {
		list, e := "autoshifts", entry{AwayFrom: shift.ZoneID, AppliedStatus: "APPLIED"}
		if shift.NotApplied {
			e.AppliedStatus = "NOT_APPLIED"
		}
		if !shift.Expires.IsZero() {
			list, e.ShiftType, e.ExpiryTime = "zonalShifts", "ZONAL_SHIFT", shift.Expires.Unix()
		}
		if shift.Practice {
			e.ShiftType = "PRACTICE_RUN"
		}
		lists[list] = append(lists[list], e)
	}
	return jsonReply(lists)
}
