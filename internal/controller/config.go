package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

// CloudName is a value of --cloud.
type CloudName string

// The clouds that karp can run on.
const (
	AWS       CloudName = "aws"
	Simulated CloudName = "simulated"
)

// Config is everything that `karp run` was given.
type Config struct {
	*settings.Run
	LogDir     string
	Kubeconfig string
	Cloud      CloudName
	// World is a scenario file whose world the simulated cloud plays.
	World string
	// OpenSimulated makes the simulated cloud, which this package knows nothing of.
	OpenSimulated func(ctx context.Context, access kube.Access, world string, reservations bool) (_ cloud.Provider, whileLeading func(context.Context), _ error)
	Shadow        bool
	// Replica names this process in the log and in the lease.
	Replica string
	// BindAddress is that of the metrics and health endpoints. Empty means every interface.
	BindAddress string
	Build       string
	Output      io.Writer
}

func (c *Config) check() error {
	if _, err := netip.ParseAddr(c.BindAddress); err != nil && c.BindAddress != "" {
		return fmt.Errorf("--bind-address: %q is not an IP address", c.BindAddress)
	}
	switch {
	case c.LogDir == "":
		return errors.New("--log is required: it names the folder for the event log")
	case c.Cloud != AWS && c.Cloud != Simulated:
		return fmt.Errorf("--cloud: %q is neither %s nor %s", c.Cloud, AWS, Simulated)
	case c.World != "" && c.Cloud != Simulated:
		return errors.New("--world needs --cloud simulated")
	case c.Replica == "":
		return errors.New("--replica is empty")
	default:
		return nil
	}
}

func (c *Config) firstRole() pb.Epoch_Role {
	switch {
	case c.Shadow:
		return pb.Epoch_ROLE_SHADOW
	case c.DisableLeaderElection:
		return pb.Epoch_ROLE_LEADER
	default:
		return pb.Epoch_ROLE_STANDBY
	}
}
