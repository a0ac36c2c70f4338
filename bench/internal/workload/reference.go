package workload

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
)

//go:embed reference/*.json.gz
var references embed.FS

// Reference returns one of the fixed workloads that the published figures use. The error is
// fs.ErrNotExist if there is none of that name.
func Reference(file string) ([]byte, error) {
	packed, err := references.ReadFile("reference/" + file + ".gz")
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
