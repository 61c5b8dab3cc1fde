package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const imageFile = "decant-image.tar"

// writeImage writes an OCI layout as a tar, and returns the image's name. The
// tag changes with the content, so that applying a new manifest rolls the pods.
func (r *release) writeImage(index v1.ImageIndex) (string, error) {
	top, err := partial.Descriptor(index)
	if err != nil {
		return "", err
	}
	tag := r.version + "-" + top.Digest.Hex[:12]
	image := localRepository + ":" + tag
	top.Annotations = map[string]string{"io.containerd.image.name": image, "org.opencontainers.image.ref.name": tag}

	l := &layout{entries: []entry{{"oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`)}}}
	l.addJSON("index.json", v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{*top}})
	l.addBlob(index.RawManifest())
	members, err := index.IndexManifest()
	if err != nil {
		return "", err
	}
	for _, member := range members.Manifests {
		platformImage, err := index.Image(member.Digest)
		if err != nil {
			return "", err
		}
		described := l.addImage(platformImage)
		// For "docker load", and what else reads only Docker's older format.
		if member.Platform.Architecture == runtime.GOARCH {
			described.RepoTags = []string{image}
			l.addJSON("manifest.json", tarball.Manifest{described})
		}
	}
	if l.err != nil {
		return "", l.err
	}
	return image, r.write(imageFile, func(w io.Writer) error { return writeTar(w, l.entries) })
}

// layout collects the files of an OCI image layout, and the first error.
type layout struct {
	entries []entry
	err     error
}

func (l *layout) add(name string, data []byte, err error) {
	if l.err == nil {
		l.entries, l.err = append(l.entries, entry{name, 0o644, data}), err
	}
}

func (l *layout) addJSON(name string, value any) {
	data, err := json.Marshal(value)
	l.add(name, data, err)
}

func (l *layout) addBlob(data []byte, err error) string {
	name := fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(data))
	l.add(name, data, err)
	return name
}

func (l *layout) addImage(image v1.Image) tarball.Descriptor {
	l.addBlob(image.RawManifest())
	return tarball.Descriptor{Config: l.addBlob(image.RawConfigFile()), Layers: []string{l.addBlob(onlyLayer(image))}}
}

func onlyLayer(image v1.Image) ([]byte, error) {
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	content, err := layers[0].Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
