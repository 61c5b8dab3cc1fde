package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func (r *release) buildIndex(ctx context.Context, architectures []string) (v1.ImageIndex, error) {
	licence, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range architectures {
		files := []entry{
			{"LICENSE", 0o644, licence},
			{"etc/", 0o755, nil}, {"etc/ssl/", 0o755, nil}, {"etc/ssl/certs/", 0o755, nil},
			{"etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()},
			{"usr/", 0o755, nil}, {"usr/bin/", 0o755, nil},
		}
		for _, program := range []string{"decant", "decant-worker"} {
			data, err := r.compile(ctx, program, "linux", arch)
			if err != nil {
				return nil, err
			}
			files = append(files, entry{"usr/bin/" + program, 0o755, data})
		}
		if index, err = r.addImage(index, arch, files); err != nil {
			return nil, err
		}
	}
	return index, nil
}

// publicRoots returns Mozilla's roots as pinned in go.mod, so that none of the build machine's own gets in.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is distrusted after some date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func (r *release) addImage(index v1.ImageIndex, arch string, files []entry) (v1.ImageIndex, error) {
	layer, err := r.newLayer(files)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/decant"},
			Env:        []string{"PATH=/usr/bin"},
			User:       "65532:65532",
			Labels:     map[string]string{"org.opencontainers.image.version": r.version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return nil, err
	}
	platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
	return mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: platform}), nil
}

func (r *release) newLayer(files []entry) (v1.Layer, error) {
	var archive bytes.Buffer
	if err := writeTar(&archive, files); err != nil {
		return nil, err
	}
	if r.quick {
		return static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer), nil
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
}

// publish returns a reference that is pinned by digest, so that pushing the same tag again rolls the pods.
func publish(ctx context.Context, tag name.Tag, index v1.ImageIndex) (string, error) {
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return tag.String() + "@" + digest.String(), err
}
