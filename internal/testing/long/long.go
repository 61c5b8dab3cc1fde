// Package long sets apart the tests that need the corpus, a crowd or minutes of
// waiting. They run under "make test-long".
package long

import (
	"os"
	"path/filepath"
	"testing"
)

// Enabled reports whether long tests were asked for.
func Enabled() bool { return os.Getenv("DECANT_LONG") != "" }

// Only skips the test unless long tests were asked for.
func Only(t testing.TB) {
	t.Helper()
	if !Enabled() {
		t.Skip("a long test: make test-long runs it")
	}
}

// Corpus marks the test as long, and returns the folder that test/cluster/corpus.sh filled.
func Corpus(t testing.TB) string {
	t.Helper()
	Only(t)
	dir := os.Getenv("DECANT_CORPUS")
	if _, err := os.Stat(filepath.Join(dir, "disk.raw")); err != nil {
		t.Fatalf("DECANT_CORPUS must name a folder that test/cluster/corpus.sh filled: %v", err)
	}
	return dir
}
