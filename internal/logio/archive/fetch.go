package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/karp-sh/karp/internal/logio/capture"
)

// Fetch copies an archive, one replica's part of it or one segment into dir, and returns a log folder
// for each volume that they came from. The address may end in ?since=TIME&until=TIME.
func Fetch(ctx context.Context, address, dir string, progress func(done, total int64)) ([]string, error) {
	folders, err := fetch(ctx, address, dir, progress)
	if err != nil {
		return nil, fmt.Errorf("archive %s: %w", address, err)
	}
	return folders, nil
}

func fetch(ctx context.Context, address, dir string, progress func(done, total int64)) ([]string, error) {
	address, query, _ := strings.Cut(address, "?")
	span, err := parseQuery(query)
	if err != nil {
		return nil, err
	}
	b, err := openBucket(ctx, address)
	if err != nil {
		return nil, err
	}
	beginning := b.prefix
	if _, oneSegment := parseKey(b.prefix); !oneSegment && b.prefix != "" {
		beginning += "/" // Or `prod` would take in `prod-2`.
	}
	objects, err := b.list(ctx, beginning)
	if err != nil {
		return nil, err
	}
	if objects = within(objects, span); len(objects) == 0 {
		return nil, errors.New("no segment is there")
	}
	if slices.ContainsFunc(objects, func(o object) bool { return clusterOf(o) != clusterOf(objects[0]) }) {
		return nil, fmt.Errorf("it holds several archives: name one, such as %s%s/%s", scheme, b.name, clusterOf(objects[0]))
	}
	var folders []string
	for i, o := range objects {
		progress(int64(i), int64(len(objects)))
		if i == 0 || !sameVolume(objects[i-1], o) {
			// The key is not trusted with a path.
			folder, err := os.MkdirTemp(dir, url.QueryEscape(path.Base(o.folder))+"-")
			if err != nil {
				return nil, err
			}
			folders = append(folders, folder)
		}
		if err := b.download(ctx, o, folders[len(folders)-1]); err != nil {
			return nil, fmt.Errorf("fetching %s: %w", o.key(), brief(err))
		}
	}
	return folders, nil
}

func clusterOf(o object) string { return path.Dir(path.Clean(o.folder)) }

func sameVolume(earlier, later object) bool {
	return earlier.folder == later.folder && earlier.number < later.number
}

func parseQuery(query string) (capture.Span, error) {
	// A plus sign is a time zone's, not a space.
	values, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return capture.Span{}, err
	}
	for name := range values {
		if name != "since" && name != "until" {
			return capture.Span{}, fmt.Errorf("%q is neither since nor until", name)
		}
	}
	return capture.ParseSpan(values.Get("since"), values.Get("until"), time.Now())
}

// within keeps the segments that may hold events of a span. A segment ends before its replica's next one starts.
func within(objects []object, span capture.Span) []object {
	var kept []object
	for i, o := range objects {
		ended := i+1 < len(objects) && objects[i+1].folder == o.folder && objects[i+1].startMs < span.FromMs
		if !ended && (span.ToMs == 0 || o.startMs <= span.ToMs) {
			kept = append(kept, o)
		}
	}
	return kept
}

func (b *bucket) download(ctx context.Context, o object, folder string) error {
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(o.key())})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	file, err := os.OpenFile(filepath.Join(folder, o.fileName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, reply.Body)
	return errors.Join(err, file.Close())
}
