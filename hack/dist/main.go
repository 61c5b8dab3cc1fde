// Command dist builds what a release of Decant consists of, with no Docker
// engine and no Helm. Run it from the root of the repository.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
)

// localRepository names an image that is imported and never pulled. No stranger can publish under it.
const localRepository = "localhost/decant"

var imageArchitectures = []string{"amd64", "arm64"}

// release is one run of the command.
type release struct {
	root    string
	out     string
	version string
	// quick means this machine's architecture only, no compression, and no plugin.
	quick bool
	// written holds the files that the checksums cover.
	written []string
}

func main() {
	r := &release{root: "."}
	flag.StringVar(&r.out, "out", "dist", "folder to write to")
	flag.StringVar(&r.version, "version", "", "version to build in (default: the commit's tag, or a development version)")
	flag.BoolVar(&r.quick, "quick", false, "build this machine's architecture only, and no plugin archives or checksums")
	push := flag.String("push", "", "publish the image under this `name`, and write only the manifest and the chart for it")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := r.run(ctx, *push)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r *release) run(ctx context.Context, push string) error {
	var remote name.Tag
	var err error
	if push != "" {
		if remote, err = name.NewTag(push, name.StrictValidation); err != nil {
			return fmt.Errorf("the image must be named registry/name:tag: %w", err)
		}
	}
	if r.version, err = chooseVersion(ctx, r.version); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	// Checksums of an earlier run would not match what this one writes.
	if err := os.RemoveAll(filepath.Join(r.out, checksumFile)); err != nil {
		return err
	}

	architectures := imageArchitectures
	if r.quick {
		architectures = []string{runtime.GOARCH}
	}
	index, err := r.buildIndex(ctx, architectures)
	if err != nil {
		return err
	}
	var image string
	if push != "" {
		image, err = publish(ctx, remote, index)
	} else {
		image, err = r.writeImage(index)
	}
	if err != nil {
		return err
	}
	if err := r.writeManifest(image); err != nil {
		return err
	}
	if err := r.writeChart(image); err != nil {
		return err
	}
	if !r.quick && push == "" {
		if err := r.writePlugins(ctx); err != nil {
			return err
		}
		if err := r.writeChecksums(); err != nil {
			return err
		}
	}
	fmt.Printf("Wrote %s for image %s\n", filepath.Join(r.out, manifestFile), image)
	return nil
}
