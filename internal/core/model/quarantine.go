package model

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

// Lifts reports whether one quarantine event ends another. That of a whole pod class lasts as long as its epoch.
func Lifts(lifting, held *pb.Quarantine) bool {
	return held.Template == 0 && held.Unreadable == lifting.Unreadable && held.Uid == lifting.Uid && proto.Equal(held.Object, lifting.Object)
}
