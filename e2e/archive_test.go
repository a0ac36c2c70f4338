//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestTheArchiveOutlivesTheVolume(t *testing.T) {
	const archive = "s3://karp-logs/e2e"
	c, endpoint := harness.Shared(t), awstest.MotoURL(t)
	c.Env = []string{"AWS_ENDPOINT_URL=" + endpoint}
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(1))
	karp := c.StartKarp("karp-0", "--log-archive", archive)
	c.Eventually("the missing bucket is reported", holds(func() bool {
		return strings.Contains(karp.Output(), "NoSuchBucket") && exports(karp, "karp_archive_failures_total", "0")() != nil
	}))
	c.Eventually("karp provisions all the same", fleetOf(c, 1))

	client := s3.NewFromConfig(aws.Config{Region: awstest.Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("karp-logs")})
	c.Must(err)
	karp.Stop()
	local, remote := c.Run("karp-replay", "events", karp.LogDir), c.Run("karp-replay", "events", archive)
	if local.Code != 0 || !strings.Contains(local.Stdout, "m5.2xlarge") || remote != local {
		t.Fatalf("the log has %+v\nand the archive %+v", local, remote)
	}

	c.Must(os.RemoveAll(karp.LogDir))
	karp.Start()
	c.Scale("web", podsPerNode+1)
	c.Eventually("karp provisions on its new volume", fleetOf(c, 2))
	karp.Stop()
	c.Verify(archive)
	type counts struct{ Decisions int }
	if both, last := harness.RunJSON[counts](c, "karp-replay", "verify", archive), harness.RunJSON[counts](c, "karp-replay", "verify", karp.LogDir); both.Decisions <= last.Decisions {
		t.Errorf("the archive has %d decisions, and the second volume alone %d", both.Decisions, last.Decisions)
	}
	if missing := c.Run("karp-replay", "verify", "s3://no-such-bucket/e2e"); missing.Code != 2 || strings.Count(missing.Stderr, "\n") != 1 {
		t.Errorf("a missing bucket: %+v", missing)
	}
}
