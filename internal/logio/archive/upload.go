package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/karp-sh/karp/eventlog"
)

const period = 30 * time.Second

// Config says what to archive, and where.
type Config struct {
	// URL is s3://BUCKET/PREFIX.
	URL, LogDir, Replica string
	Logger               *slog.Logger
	// Report is told after each round how many sealed segments are not archived, and why.
	Report func(waiting int, err error)
}

// Uploader shares nothing with the log's writer but the folder, so it cannot hold the engine up.
// Neither can it hold off retention. It belongs to one goroutine at a time.
type Uploader struct {
	config Config
	bucket *bucket
	folder string
	// done is the number up to which segments are in the archive.
	done uint64
	// present is what the archive held when this process first reached it, until that has been gone through.
	present map[object]bool
}

// NewUploader checks the address and sends nothing.
func NewUploader(ctx context.Context, config Config) (*Uploader, error) {
	b, err := openBucket(ctx, config.URL)
	if err != nil {
		return nil, err
	}
	return &Uploader{config: config, bucket: b, folder: path.Join(b.prefix, config.Replica) + "/"}, nil
}

// Run archives until ctx ends.
func (u *Uploader) Run(ctx context.Context) {
	for {
		u.Round(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

// Round archives what is sealed now. It stops at a failure, so that the next round leaves no hole.
func (u *Uploader) Round(ctx context.Context) {
	sealed, listErr := eventlog.Sealed(u.config.LogDir, u.done)
	err := u.takeStock(ctx)
	for err == nil && len(sealed) > 0 {
		if err = u.upload(ctx, sealed[0]); err == nil {
			u.done, sealed = sealed[0].Number, sealed[1:]
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if err = errors.Join(err, listErr); err != nil {
		u.config.Logger.WarnContext(ctx, "archiving failed", "archive", u.config.URL, "waiting", len(sealed), "error", err)
	} else {
		clear(u.present)
	}
	u.config.Report(len(sealed), err)
}

// takeStock spares a restarted replica from sending its whole log again. It also shows a wrong
// bucket or missing rights at once, and not when the first segment is sealed.
func (u *Uploader) takeStock(ctx context.Context) error {
	if u.present != nil {
		return nil
	}
	objects, err := u.bucket.list(ctx, u.folder)
	if err != nil {
		return fmt.Errorf("listing the archive: %w", err)
	}
	u.present = make(map[object]bool, len(objects))
	for _, o := range objects {
		u.present[o] = true
	}
	return nil
}

func (u *Uploader) upload(ctx context.Context, segment eventlog.SealedSegment) error {
	o := object{folder: u.folder, startMs: segment.StartMs, number: segment.Number}
	if u.present[o] {
		return nil
	}
	file, err := os.Open(segment.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = u.bucket.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &u.bucket.name, Key: new(o.key()), Body: file, IfNoneMatch: new("*")})
	if answer, ok := errors.AsType[smithy.APIError](err); ok && answer.ErrorCode() == "PreconditionFailed" {
		return nil // An earlier try arrived, and its reply did not.
	}
	if err != nil {
		return fmt.Errorf("sending %s: %w", o.key(), brief(err))
	}
	u.config.Logger.InfoContext(ctx, "archived a segment", "key", o.key())
	return nil
}
