// Package newfile writes the files that commands are asked for, and never over one that exists.
package newfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Write lets write fill a file that does not exist yet. It leaves no file if write fails.
func Write(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is not overwritten", path)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return nil
}
