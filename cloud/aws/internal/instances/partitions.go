package instances

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

// partitionWait bounds how long a launch's result is held back for its partitions.
const partitionWait = 5 * time.Second

var errNotListed = errors.New("EC2 does not list the instance yet")

// FillPartitions asks which partition EC2 chose for each new instance of one launch, since a fleet's reply does not say.
// Where it cannot find out soon, it leaves that to the next listing.
func (s *Service) FillPartitions(ctx context.Context, launched []*pb.Instance) {
	ctx, cancel := context.WithTimeout(ctx, partitionWait)
	defer cancel()
	unknown := func(i *pb.Instance) bool { return i.Offering.Partition == 0 }
	for attempt := 1; attempt <= account.Attempts && slices.ContainsFunc(launched, unknown); attempt++ {
		if attempt > 1 && s.account.Pause(ctx, attempt-1, errNotListed) != nil {
			return
		}
		listed, err := s.Find(ctx, &pb.LaunchStamp{Id: launched[0].LaunchId, Attempt: launched[0].LaunchAttempt})
		if err != nil {
			return
		}
		for _, instance := range launched {
			if at := slices.IndexFunc(listed, func(i *pb.Instance) bool { return i.ProviderId == instance.ProviderId }); at >= 0 && unknown(instance) {
				instance.Offering.Partition = listed[at].Offering.Partition
			}
		}
	}
}
