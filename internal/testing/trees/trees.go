// Package trees builds and compares folders of files, for tests of what carries them.
package trees

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// SparseSize is the length of the file "sparse" in a Sample, of which under 1 MiB is data.
const SparseSize = 16<<20 + 123

// Dir is t.TempDir for a tree that may come to hold read-only folders.
func Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700) // TempDir reports what it then cannot remove
			}
			return nil
		})
	})
	return dir
}

// Sample returns a folder with every kind of entry that a volume can hold.
func Sample(t testing.TB) string {
	t.Helper()
	dir := Dir(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	noise := make([]byte, 1<<20+77)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)

	long := strings.Repeat("long", 50)
	for _, folder := range []string{"bin", "empty", "locked/inner", long} {
		must(os.MkdirAll(in(folder), 0o755))
	}
	for name, content := range map[string][]byte{
		"bin/tool": noise, "nothing": nil, "locked/inner/note": []byte("kept"), long + "/" + long: noise[:513], "caf\xe9 \n.txt": noise[:1],
	} {
		must(os.WriteFile(in(name), content, 0o644))
	}
	sparse, err := os.Create(in("sparse"))
	must(err)
	must(sparse.Truncate(SparseSize))
	for i := range int64(60) {
		_, err := sparse.WriteAt(noise[i:][:5000], 100000+i*250000)
		must(err)
	}
	must(sparse.Close())
	must(os.Link(in("bin/tool"), in("locked/same")))
	must(syscall.Mkfifo(in("pipe"), 0o640))
	for name, target := range map[string]string{
		"sbin": "bin", "bin/up": "..", "chain": "sbin/up/sbin/tool", "dangling": "not/yet", "loop": "loop", "far": long + "/" + long,
	} {
		must(os.Symlink(target, in(name)))
	}
	for name, mode := range map[string]fs.FileMode{
		"bin/tool": 0o751, "nothing": 0o400, "empty": 0o777 | fs.ModeSticky, "locked/inner": 0o500, "locked": 0o555,
	} {
		must(os.Chtimes(in(name), time.Time{}, time.Unix(1_000_000_000, 0)))
		must(os.Chmod(in(name), mode))
	}
	return dir
}

// Describe tells, for each name below dir but lost+found, all that a copy must keep.
func Describe(t testing.TB, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		if name == "lost+found" {
			return filepath.SkipDir
		}
		if err == nil && path != dir {
			found[name], err = describe(path, info)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func describe(path string, info fs.FileInfo) (string, error) {
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return "link to " + target, err
	case 0:
		content, err := os.ReadFile(path)
		return fmt.Sprintf("%s at %d, %d names, %d bytes, %x", info.Mode(), info.ModTime().Unix(), stat(info).Nlink, info.Size(), sha256.Sum256(content)), err
	default:
		// A folder inherits the setgid bit of a volume's root.
		return fmt.Sprintf("%s at %d", info.Mode()&^fs.ModeSetgid, info.ModTime().Unix()), nil
	}
}

// Allocated is how much storage a file takes.
func Allocated(t testing.TB, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return stat(info).Blocks * 512
}

func stat(info fs.FileInfo) *syscall.Stat_t {
	if known, ok := info.Sys().(*syscall.Stat_t); ok {
		return known
	}
	return &syscall.Stat_t{}
}
