package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/karp-sh/karp/internal/logio/newfile"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/redact"
)

// Redaction says what Redact wrote.
type Redaction struct {
	Events int `json:"events"`
	// Replaced counts the distinct names, keys, values and IDs.
	Replaced int `json:"replaced"`
	// Divergences is the same for the copy and the original.
	Divergences int `json:"divergences"`
}

// Redact writes a capture of one log to a new file, with names, labels, IDs and free text replaced.
// It verifies the copy, and leaves no file unless that has as many divergences as the original.
func Redact(ctx context.Context, source Source, file string) (*Redaction, error) {
	if len(source.Paths) != 1 {
		return nil, errors.New("one log is redacted at a time")
	}
	log, err := source.open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	result := &Redaction{}
	err = newfile.Write(file, func(out io.Writer) (err error) {
		result.Events, result.Replaced, err = redact.Copy(ctx, log, out, source.Progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	if result.Divergences, err = verifyAlike(ctx, source, file); err != nil {
		return nil, errors.Join(err, os.Remove(file))
	}
	return result, nil
}

func verifyAlike(ctx context.Context, source Source, file string) (divergences int, err error) {
	original, err := Verify(ctx, source)
	if err != nil {
		return 0, err
	}
	copied, err := Verify(ctx, Source{Paths: []string{file}, Progress: source.Progress})
	if err != nil {
		return 0, err
	}
	if copied.Divergences == original.Divergences {
		return copied.Divergences, nil
	}
	cause := ""
	if original.Divergences == 0 {
		cause = fmt.Sprintf(" (sequence %d: %s)", copied.First[0].Seq, describe.List(copied.First[0].Fields))
	}
	return 0, fmt.Errorf("the copy has %s and the log has %d, so no copy was kept: this is a bug in karp%s",
		describe.Count(copied.Divergences, "divergence"), original.Divergences, cause)
}
