package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

const stdinName = "<stdin>"

// ReadSound reads paths as ReadPaths does, and refuses them if any finding is an error.
func ReadSound(paths []string, stdin io.Reader) (*Set, error) {
	var r Reader
	if err := r.ReadPaths(paths, stdin); err != nil {
		return nil, err
	}
	set := r.Finish()
	return set, set.Findings.Err()
}

// ReadPaths reads files, folders with all below them, and for "-" stdin. Its error means that
// something cannot be read at all, or is past a limit; mistakes become findings.
func (r *Reader) ReadPaths(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		if err := r.readPath(path, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		return r.read(source{Reader: r, file: stdinName}, stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fileError(path, err)
	}
	if !info.IsDir() {
		return r.readFile(source{Reader: r, file: path})
	}
	found := false
	// The separator makes the walk enter a folder that is named by a link.
	err = filepath.WalkDir(path+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fileError(name, err)
		}
		hidden := strings.HasPrefix(entry.Name(), ".") && filepath.Clean(name) != filepath.Clean(path)
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		found = true
		return r.readFile(source{Reader: r, file: name, inFolder: true})
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return err
}

func (r *Reader) readFile(from source) error {
	if absolute, err := filepath.Abs(from.file); err == nil {
		if r.files[absolute] {
			return nil
		}
		r.start()
		r.files[absolute] = true
	}
	file, err := os.Open(from.file)
	if err != nil {
		return fileError(from.file, err)
	}
	defer func() { _ = file.Close() }()
	return r.read(from, file)
}

func (r *Reader) read(from source, in io.Reader) error {
	r.start()
	return fileError(from.file, r.parser.Read(in, from))
}

func fileError(file string, err error) error {
	var fatal *tree.FatalError
	var path *fs.PathError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &fatal):
		return fmt.Errorf("%s:%d: %s", file, fatal.Line, fatal.Message)
	case errors.As(err, &path):
		return fmt.Errorf("%s: %w", file, path.Err)
	default:
		return fmt.Errorf("%s: %w", file, err)
	}
}
