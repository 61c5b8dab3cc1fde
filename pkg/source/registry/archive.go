package registry

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/decant-project/decant/internal/fault"
)

const tagAnnotation = "org.opencontainers.image.ref.name"

// archive is an OCI image layout in a tar file.
type archive struct{ path, tag string }

func newArchive(reference string) archive {
	path, tag, _ := strings.Cut(reference, ":")
	return archive{path, tag}
}

func (a archive) root(context.Context) ([]byte, error) {
	content, err := a.member("index.json")
	if err != nil {
		return nil, err
	}
	raw, err := readDocument(content)
	if err != nil || a.tag == "" {
		return raw, err
	}
	var index v1.IndexManifest
	if err := json.Unmarshal(raw, &index); err != nil {
		return nil, fault.Errorf(fault.Corrupt, "the index of %s is not valid: %w", a.path, err)
	}
	index.Manifests = slices.DeleteFunc(index.Manifests, func(entry v1.Descriptor) bool { return entry.Annotations[tagAnnotation] != a.tag })
	if len(index.Manifests) == 0 {
		return nil, fault.Errorf(fault.Access, "%s holds no image tagged %q", a.path, a.tag)
	}
	return json.Marshal(index)
}

func (a archive) manifest(ctx context.Context, digest v1.Hash) (io.ReadCloser, error) {
	return a.blob(ctx, digest)
}

func (a archive) blob(_ context.Context, digest v1.Hash) (io.ReadCloser, error) {
	return a.member(path.Join("blobs", digest.Algorithm, digest.Hex))
}

// member seeks from header to header, so it reads no other member's content.
func (a archive) member(name string) (io.ReadCloser, error) {
	if info, err := os.Stat(a.path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Errorf(fault.Access, "%s is not a regular file", a.path)
	}
	file, err := os.Open(a.path)
	if err != nil {
		return nil, &fault.Error{Kind: fault.Access, Err: err}
	}
	for members := tar.NewReader(file); ; {
		entry, err := members.Next()
		if err == nil && path.Join("/", entry.Name) == "/"+name {
			return struct {
				io.Reader
				io.Closer
			}{members, file}, nil
		}
		if err != nil {
			_ = file.Close()
			if errors.Is(err, io.EOF) {
				err = errors.New("it has no " + name)
			}
			return nil, fault.Errorf(fault.Corrupt, "%s is no complete OCI archive: %w", a.path, err)
		}
	}
}
