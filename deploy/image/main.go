// Command image packs static karp binaries into an OCI image layout. The image has no base: it holds
// the program and Mozilla's CA roots. The same binaries always give the same digest.
//
// It is a module of its own, to keep its dependencies out of karp's.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const user = 65532

func main() {
	if len(os.Args) < 4 {
		fmt.Fprintln(os.Stderr, "usage: image FOLDER VERSION BINARY...")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(2)
	}
}

func write(folder, version string, binaries []string) error {
	var platforms v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		image, platform, err := imageOf(binary, version)
		if err != nil {
			return fmt.Errorf("%s: %w", binary, err)
		}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	out, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	if err := out.AppendIndex(platforms, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": version})); err != nil {
		return err
	}
	digest, err := platforms.Digest()
	if err == nil {
		fmt.Println(folder, digest)
	}
	return err
}

func imageOf(binary, version string) (v1.Image, *v1.Platform, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, nil, err
	}
	architecture, err := architectureOf(program)
	if err != nil {
		return nil, nil, err
	}
	files, err := fileSystem(program)
	if err != nil {
		return nil, nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
	if err != nil {
		return nil, nil, err
	}
	config := &v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/usr/bin/karp"}, Env: []string{"PATH=/usr/bin"}, User: fmt.Sprintf("%[1]d:%[1]d", user),
		Labels: map[string]string{"org.opencontainers.image.title": "karp", "org.opencontainers.image.version": version},
	}}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err != nil {
		return nil, nil, err
	}
	image, err := mutate.AppendLayers(base, layer)
	return image, config.Platform(), err
}

func architectureOf(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	switch {
	case err != nil:
		return "", err
	case file.Section(".interp") != nil:
		return "", errors.New("it is not static: build it with CGO_ENABLED=0")
	case file.Machine == elf.EM_X86_64:
		return "amd64", nil
	case file.Machine == elf.EM_AARCH64:
		return "arm64", nil
	default:
		return "", fmt.Errorf("it is for %v", file.Machine)
	}
}

func fileSystem(program []byte) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range []struct {
		name    string
		mode    int64
		owner   int
		content []byte
	}{
		{"etc/", 0o755, 0, nil},
		{"etc/ssl/", 0o755, 0, nil},
		{"etc/ssl/certs/", 0o755, 0, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, 0, roots()},
		{"usr/", 0o755, 0, nil},
		{"usr/bin/", 0o755, 0, nil},
		{"usr/bin/karp", 0o755, 0, program},
		{"var/", 0o755, 0, nil},
		{"var/lib/", 0o755, 0, nil},
		{"var/lib/karp/", 0o750, user, nil},
	} {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: entry.name, Mode: entry.mode, Uid: entry.owner, Gid: entry.owner, Size: int64(len(entry.content))}
		if strings.HasSuffix(entry.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(entry.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// roots leaves out those that are trusted only under a constraint, which PEM cannot carry.
func roots() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
