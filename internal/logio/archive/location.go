// Package archive copies a log's sealed segments to S3, and fetches them again.
//
// A segment's key is PREFIX/REPLICA/START-NUMBER.seg. Its start time is in the key because a replica
// that loses its volume numbers its segments from 1 again.
package archive

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

const (
	scheme     = "s3://"
	timeLayout = "20060102T150405.000Z"
	// tryTimeout bounds one request, with its transfer of one segment.
	tryTimeout = 5 * time.Minute
)

// IsURL tells an archive's address from a path.
func IsURL(text string) bool { return strings.HasPrefix(text, scheme) }

// bucket is a prefix in S3, and the way to it.
type bucket struct {
	client       *s3.Client
	name, prefix string
}

// openBucket sends nothing. Credentials, region and endpoint come from the SDK's usual settings.
func openBucket(ctx context.Context, address string) (*bucket, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(address, scheme), "/")
	if !IsURL(address) || name == "" || strings.ContainsAny(name, ":@ ") || strings.Contains(address, "?") {
		return nil, fmt.Errorf("%q is not of the form s3://BUCKET/PREFIX", address)
	}
	loaded, err := config.LoadDefaultConfig(ctx, config.WithAppID("karp"), config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(tryTimeout)))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS settings: %w", err)
	}
	if loaded.Region == "" {
		return nil, errors.New("no AWS region is set: set AWS_REGION to the bucket's")
	}
	client := s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // Other stores seldom have a host name for each bucket.
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	return &bucket{client: client, name: name, prefix: strings.Trim(path.Clean("/"+prefix), "/")}, nil
}

// list returns the segments whose keys begin with a text, in order of key. Other objects are passed over.
func (b *bucket) list(ctx context.Context, beginning string) ([]object, error) {
	var found []object
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &beginning}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, brief(err)
		}
		for _, item := range page.Contents {
			if segment, ok := parseKey(*item.Key); ok {
				found = append(found, segment)
			}
		}
	}
	return found, nil
}

// object is a segment in the archive.
type object struct {
	// folder is empty or ends in a slash.
	folder  string
	startMs int64
	number  uint64
}

func (o object) fileName() string { return fmt.Sprintf("%010d.seg", o.number) }

func (o object) key() string {
	return o.folder + time.UnixMilli(o.startMs).UTC().Format(timeLayout) + "-" + o.fileName()
}

func parseKey(key string) (object, bool) {
	folder, name := path.Split(key)
	stamp, file, _ := strings.Cut(name, "-")
	start, timeErr := time.Parse(timeLayout, stamp)
	o := object{folder: folder, startMs: start.UnixMilli()}
	_, numberErr := fmt.Sscanf(file, "%d.seg", &o.number)
	return o, timeErr == nil && numberErr == nil && o.key() == key
}

// brief leaves out the SDK's request IDs.
func brief(err error) error {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("%s: %s", answer.ErrorCode(), answer.ErrorMessage())
	}
	return err
}
