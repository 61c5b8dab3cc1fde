package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const plugin = "kubectl-decant"

var pluginPlatforms = []struct{ os, arch string }{
	{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"},
}

func (r *release) writePlugins(ctx context.Context) error {
	licence, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return err
	}
	for _, platform := range pluginPlatforms {
		program, err := r.compile(ctx, plugin, platform.os, platform.arch)
		if err != nil {
			return err
		}
		if err := r.writePlugin(platform.os, platform.arch, program, licence); err != nil {
			return err
		}
	}
	return nil
}

func (r *release) writePlugin(goos, goarch string, program, licence []byte) error {
	file, extension, pack := plugin, "tar.gz", writeTarGzip
	if goos == "windows" {
		file, extension, pack = plugin+".exe", "zip", writeZip
	}
	return r.write(fmt.Sprintf("%s-%s-%s.%s", plugin, goos, goarch, extension), func(w io.Writer) error {
		return pack(w, []entry{{file, 0o755, program}, {"LICENSE", 0o644, licence}})
	})
}
