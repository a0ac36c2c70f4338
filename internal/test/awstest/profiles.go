package awstest

import (
	"encoding/xml"
	"net/http"
	"strings"
)

// listProfiles honours PathPrefix, which moto ignores. Karpenter would take other clusters' profiles for its own garbage.
func (s *StandIn) listProfiles(c *Call) Reply {
	reply := s.forward(c, c.body)
	var listing struct {
		Profiles []struct {
			Path    string
			Content string `xml:",innerxml"`
		} `xml:"ListInstanceProfilesResult>InstanceProfiles>member"`
	}
	if reply.status != http.StatusOK || xml.Unmarshal(reply.body, &listing) != nil {
		return reply
	}
	var kept strings.Builder
	for _, profile := range listing.Profiles {
		if strings.HasPrefix(profile.Path, c.form.Get("PathPrefix")) {
			kept.WriteString("<member>" + profile.Content + "</member>")
		}
	}
	return c.xmlReply("<ListInstanceProfilesResult><InstanceProfiles>" + kept.String() + "</InstanceProfiles></ListInstanceProfilesResult>")
}
