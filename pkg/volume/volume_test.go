package volume_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/volume"
)

const mib = 1 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, opts volume.Options) *volume.Volume {
	t.Helper()
	v, err := volume.Open(opts)
	must(t, err)
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

// write writes to v and to want, the picture of what v should hold.
func write(t *testing.T, v *volume.Volume, want []byte, off int, text string) {
	t.Helper()
	copy(want[off:], text)
	_, err := v.WriteAt([]byte(text), int64(off))
	must(t, err)
}

func holds(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Fatalf("got %d bytes, want %d, and they differ from byte %d", len(got), len(want), at)
	}
}

func stat(t *testing.T, path string) (info fs.FileInfo, allocated int64) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info, info.Sys().(*syscall.Stat_t).Blocks * 512
}

func TestFileSizes(t *testing.T) {
	for name, c := range map[string]struct {
		opts       volume.Options
		disk, want int
	}{
		"exact without a size": {volume.Options{}, mib + 5, mib + 5},
		"grown":                {volume.Options{Size: 8 * mib}, mib + 5, 8 * mib},
		"never shrunk":         {volume.Options{Size: mib}, 2*mib + 5, 3 * mib},
		"blank":                {volume.Options{Size: 4 * mib}, 0, 4 * mib},
		"preallocated":         {volume.Options{Size: 4 * mib, Preallocate: true}, mib, 4 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			c.opts.Path = filepath.Join(t.TempDir(), "disk.img")
			v, want := open(t, c.opts), make([]byte, c.want)
			if c.disk > 0 {
				write(t, v, want, 4099, "data")
			}
			if _, err := os.Stat(c.opts.Path); err == nil {
				t.Error("the disk has its name before it is whole")
			}
			must(t, v.Commit(int64(c.disk)))
			holds(t, c.opts.Path, want)
			if info, allocated := stat(t, c.opts.Path); info.Mode() != 0o660 || (allocated >= int64(c.want)) != c.opts.Preallocate {
				t.Errorf("mode %v, %d bytes allocated", info.Mode(), allocated)
			}
		})
	}
}

func TestLimit(t *testing.T) {
	v := open(t, volume.Options{Path: filepath.Join(t.TempDir(), "disk.img"), Limit: 2 * mib})
	if _, err := v.WriteAt([]byte("ab"), 2*mib-1); fault.KindOf(err) != fault.TooLarge {
		t.Errorf("wrote past the limit: %v", err)
	}
	if err := v.Commit(3 * mib); fault.KindOf(err) != fault.TooLarge || fault.NeedOf(err) != 3*mib {
		t.Errorf("committed past the limit: %v", err)
	}
}

func TestAttemptsDoNotMix(t *testing.T) {
	dir := t.TempDir()
	opts := volume.Options{Path: filepath.Join(dir, "disk.img")}
	must(t, os.WriteFile(filepath.Join(dir, ".disk.img.partial"), []byte("left by a killed process"), 0o600))
	first, want := open(t, opts), make([]byte, 100)
	write(t, first, want, 50, "first")
	if _, err := volume.Open(opts); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("opened twice: %v", err)
	}
	must(t, first.Commit(100))
	must(t, first.Close())
	holds(t, opts.Path, want)

	must(t, open(t, opts).Close())
	holds(t, opts.Path, want)

	failed := open(t, opts)
	write(t, failed, want, 0, "failed")
	must(t, failed.Close())
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("a failed attempt left %v", left)
	}
}

func TestOvercommitKeepsTheOldFileUntilCommit(t *testing.T) {
	opts := volume.Options{Path: filepath.Join(t.TempDir(), "disk.raw"), Overcommit: true}
	must(t, os.WriteFile(opts.Path, []byte("old"), 0o600))
	v := open(t, opts)
	write(t, v, make([]byte, 3), 0, "new")
	holds(t, opts.Path, []byte("old"))
	must(t, v.Commit(2<<40))
	if info, _ := stat(t, opts.Path); info.Size() != 2<<40 {
		t.Errorf("got %d bytes", info.Size())
	}
}
