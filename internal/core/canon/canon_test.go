package canon_test

import (
	"encoding/hex"
	"testing"

	"github.com/karp-sh/karp/internal/core/canon"
	pb "github.com/karp-sh/karp/proto"
)

// State hashes in old logs and template IDs on running claims depend on these bytes.
func TestTheFormIsAsDocumented(t *testing.T) {
	requirement := &pb.Requirement{Key: "k", Operator: pb.Operator_OPERATOR_NOT_IN, Values: []string{"a", ""}, MinValues: -1}
	got := hex.EncodeToString(canon.Append(nil, &pb.Spread{Selector: &pb.Selector{Requirements: []*pb.Requirement{requirement}}, Soft: true}))
	const want = "02" + "0101" + "01016b" + "0204" + "0302016100" + "0401" + "00" + "00" + "0501" + "00"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnEmptyMessageDiffersFromAnAbsentOne(t *testing.T) {
	if canon.Sum64(&pb.Spread{}) == canon.Sum64(&pb.Spread{Selector: &pb.Selector{}}) {
		t.Error("a selector that matches everything hashes like one that matches nothing")
	}
}
