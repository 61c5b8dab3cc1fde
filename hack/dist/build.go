package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/decant-project/decant/internal/version"
)

// semantic is a version that also serves as an image's tag and a chart's version.
var semantic = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func chooseVersion(ctx context.Context, given string) (string, error) {
	if given != "" {
		if !semantic.MatchString(given) {
			return "", fmt.Errorf("version %q is not of the form v1.2.3 or v1.2.3-rc.1", given)
		}
		return given, nil
	}
	tag, err := exec.CommandContext(ctx, "git", "describe", "--tags", "--exact-match", "--dirty").Output()
	if tag := strings.TrimSpace(string(tag)); err == nil && semantic.MatchString(tag) {
		return tag, nil
	}
	return version.Development, nil
}

// compile returns a static program. It is kept under bin/, where go finds it up to date the next time.
func (r *release) compile(ctx context.Context, program, goos, goarch string) ([]byte, error) {
	path := filepath.Join("bin", goos+"-"+goarch, program)
	if !r.quick {
		fmt.Println("Building", path)
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-o", path,
		"-ldflags", "-s -w -X github.com/decant-project/decant/internal/version.release="+r.version, "./cmd/"+program)
	build.Dir, build.Stderr = r.root, os.Stderr
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building %s: %w", path, err)
	}
	return os.ReadFile(filepath.Join(r.root, path))
}
