package awstest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// describeCluster puts the world's certificate authority into the backend's answer.
func (s *StandIn) describeCluster(c *Call) Reply {
	reply := s.forward(c, c.body)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var described map[string]map[string]json.RawMessage
	if s.world.CA == nil || json.Unmarshal(reply.body, &described) != nil || described["cluster"] == nil {
		return reply
	}
	described["cluster"]["certificateAuthority"] = fmt.Appendf(nil, `{"data":%q}`, base64.StdEncoding.EncodeToString(s.world.CA))
	return jsonReply(described)
}
