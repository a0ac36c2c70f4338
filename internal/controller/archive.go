package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/karp-sh/karp/internal/logio/archive"
)

const lastUploadTimeout = 15 * time.Second

// openArchive returns nil if the log is not to be archived.
func (c *controller) openArchive(ctx context.Context) (*archive.Uploader, error) {
	if c.LogArchive == "" {
		return nil, nil
	}
	uploader, err := archive.NewUploader(ctx, archive.Config{
		URL: c.LogArchive, LogDir: c.LogDir, Replica: c.Replica, Logger: c.logger, Report: c.metrics.Archived,
	})
	if err != nil {
		return nil, fmt.Errorf("--log-archive: %w", err)
	}
	return uploader, nil
}

// startArchiving returns a function to call once the log is closed. It sends the last segment, which
// an emptyDir is about to lose.
func (c *controller) startArchiving(ctx context.Context) (finish func()) {
	if c.uploader == nil {
		return func() {}
	}
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		c.uploader.Run(running)
	}()
	return func() {
		stop()
		<-stopped
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastUploadTimeout)
		defer cancel()
		c.uploader.Round(ctx)
	}
}
