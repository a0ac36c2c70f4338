package newfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailureLeavesNoFileAndNoneIsOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	write := func(text string, failure error) error {
		return Write(path, func(out io.Writer) error {
			_, err := io.WriteString(out, text)
			return errors.Join(err, failure)
		})
	}
	if err := write("cut", io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed write gave %v", err)
	}
	if err := write("first", nil); err != nil {
		t.Fatal(err)
	}
	if err := write("second", nil); err == nil || !strings.Contains(err.Error(), "not overwritten") {
		t.Errorf("a second write gave %v", err)
	}
	if text, err := os.ReadFile(path); string(text) != "first" {
		t.Errorf("the file holds %q (%v)", text, err)
	}
}
