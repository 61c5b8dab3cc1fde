// Package tool finds the programs and files that tests work with.
package tool

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// ErrMissing means that a program is not installed.
var ErrMissing = errors.New("not installed; test/cluster/tools.sh installs it")

// Dir is the folder that test/cluster/tools.sh installs into.
func Dir() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("DECANT_TOOLS"), filepath.Join(cache, "decant", "tools"))
}

// Find returns the path of a program, or ErrMissing.
func Find(name string) (string, error) {
	for _, candidate := range []string{filepath.Join(Dir(), "bin", name), name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, ErrMissing)
}

// Path returns the path of a program. Without it the test is Unavailable.
func Path(t testing.TB, name string) string {
	t.Helper()
	path, err := Find(name)
	if err != nil {
		Unavailable(t, err.Error())
	}
	return path
}

// Run runs a program to its end and returns its standard output. A failure ends the test.
func Run(t testing.TB, name string, args ...string) []byte {
	t.Helper()
	out, err := exec.Command(Path(t, name), args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s %q: %v\n%s%s", name, args, err, out, exit.Stderr)
	} else if err != nil {
		t.Fatalf("%s %q: %v", name, args, err)
	}
	return out
}

// Required reports whether every test must run, as under .ci/run.
func Required() bool { return os.Getenv("CI") != "" }

// Unavailable ends a test that this machine cannot run: with a skip, or with a failure if Required.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if Required() {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Root returns the top of the repository, found from the test's own folder.
func Root() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", cmp.Or(err, errors.New("no go.mod above the working directory"))
}
