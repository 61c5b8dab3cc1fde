package main

import (
	"archive/zip"
	"bytes"
	"crypto/x509"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/internal/testing/tool"
)

// must unwraps a result that no test expects to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRelease(t *testing.T) *release {
	return &release{root: "../..", out: t.TempDir(), version: "v1.2.3"}
}

func smallIndex(r *release, content string) (index v1.ImageIndex) {
	index = empty.Index
	for _, arch := range imageArchitectures {
		index = must(r.addImage(index, arch, []entry{{"program", 0o755, []byte(content + arch)}}))
	}
	return index
}

func objectsOf(t *testing.T, manifest []byte) map[string]any {
	objects := map[string]any{}
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var object map[string]any
		check(t, yaml.UnmarshalStrict([]byte(document), &object))
		if metadata, ok := object["metadata"].(map[string]any); ok {
			objects[object["kind"].(string)+"/"+metadata["name"].(string)] = object
		}
	}
	return objects
}

func TestManifestIsWhatHelmRenders(t *testing.T) {
	const image = "registry.example/decant:v1"
	r := newRelease(t)
	check(t, r.writeChart(image))
	chart := filepath.Join(r.out, chartFile)
	tool.Run(t, "helm", "lint", "--strict", chart)

	ours := objectsOf(t, must(r.render(image)))
	if ours["Namespace/cdi"] == nil || ours["Deployment/decant"] == nil || ours["CustomResourceDefinition/datavolumes.cdi.kubevirt.io"] == nil {
		t.Fatal("the manifest lacks the namespace, the Deployment or the definitions")
	}
	delete(ours, "Namespace/cdi")
	helms := objectsOf(t, tool.Run(t, "helm", "template", "decant", chart, "--namespace", "cdi", "--include-crds"))
	if diff := cmp.Diff(helms, ours); diff != "" {
		t.Errorf("-helm +manifest:\n%s", diff)
	}
}

func TestHelmShowsEachDefinitionAsADocument(t *testing.T) {
	r := newRelease(t)
	check(t, r.writeChart("registry.example/decant:v1"))
	shown := objectsOf(t, tool.Run(t, "helm", "show", "crds", filepath.Join(r.out, chartFile)))
	if files := must(fs.Glob(r.chart(), "crds/*.yaml")); len(shown) != len(files) {
		t.Errorf("helm shows %d definitions of %d", len(shown), len(files))
	}
}

func TestImageTarReadsInBothFormats(t *testing.T) {
	r := newRelease(t)
	image := must(r.writeImage(smallIndex(r, "one")))
	path := filepath.Join(r.out, imageFile)

	docker := must(tarball.ImageFromPath(path, new(must(name.NewTag(image)))))
	check(t, validate.Image(docker))
	if arch := must(docker.ConfigFile()).Architecture; arch != runtime.GOARCH {
		t.Errorf("docker would load %s", arch)
	}
	unpacked := t.TempDir()
	tool.Run(t, "tar", "-C", unpacked, "-xf", path)
	check(t, validate.Index(must(ocilayout.ImageIndexFromPath(unpacked))))

	first := must(os.ReadFile(path))
	if again := must(r.writeImage(smallIndex(r, "one"))); again != image || !bytes.Equal(first, must(os.ReadFile(path))) {
		t.Error("the same content gave another image")
	}
	if must(r.writeImage(smallIndex(r, "two"))) == image {
		t.Error("other content kept the tag")
	}
}

func TestPushPinsWhatItPublished(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := must(name.NewTag(server.Listener.Addr().String() + "/team/decant:v1"))
	image := must(publish(t.Context(), tag, smallIndex(newRelease(t), "one")))
	for _, arch := range imageArchitectures {
		pulled := must(remote.Image(must(name.NewDigest(image)), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		check(t, validate.Image(pulled))
		if got := must(pulled.ConfigFile()).Architecture; got != arch {
			t.Errorf("asked for %s, got %s", arch, got)
		}
	}
}

func TestPluginArchivesAndTheirChecksums(t *testing.T) {
	r := newRelease(t)
	check(t, r.writePlugin("linux", "amd64", []byte("elf"), nil))
	check(t, r.writePlugin("windows", "amd64", []byte("pe"), nil))
	check(t, r.writeChecksums())

	if got := tool.Run(t, "tar", "-xOzf", filepath.Join(r.out, "kubectl-decant-linux-amd64.tar.gz"), plugin); string(got) != "elf" {
		t.Errorf("the tar holds %q", got)
	}
	archive := must(zip.OpenReader(filepath.Join(r.out, "kubectl-decant-windows-amd64.zip")))
	defer archive.Close()
	if got := must(fs.ReadFile(archive, plugin+".exe")); string(got) != "pe" {
		t.Errorf("the zip holds %q", got)
	}
	verify := exec.Command(tool.Path(t, "sha256sum"), "-c", checksumFile)
	verify.Dir = r.out
	if out, err := verify.CombinedOutput(); err != nil || bytes.Count(out, []byte(": OK")) != 2 {
		t.Errorf("%v: %s", err, out)
	}
}

func TestRootsAreCertificates(t *testing.T) {
	roots := publicRoots()
	if !x509.NewCertPool().AppendCertsFromPEM(roots) || bytes.Count(roots, []byte("BEGIN CERTIFICATE")) < 50 {
		t.Error("the image would trust few public servers, or none")
	}
}

func TestBadArgumentsAreRefusedBeforeBuilding(t *testing.T) {
	r := newRelease(t)
	if err := r.run(t.Context(), "decant"); err == nil || !strings.Contains(err.Error(), "registry/name:tag") {
		t.Errorf("an image with no registry: %v", err)
	}
	r.version = "latest"
	if err := r.run(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "v1.2.3") {
		t.Errorf("a version that is not one: %v", err)
	}
}
