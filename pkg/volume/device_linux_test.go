package volume_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/volume"
)

const deviceSize = 12 * mib

func mount(t *testing.T, kind, options string) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount(kind, dir, kind, 0, options); err != nil {
		tool.Unavailable(t, "mounting needs root: "+err.Error())
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// dirtyDevice returns a loop device of 4096-byte sectors that is full of old data.
// It can unmap if its file is on tmpfs, and cannot on ramfs.
func dirtyDevice(t *testing.T, filesystem string) string {
	t.Helper()
	backing := filepath.Join(mount(t, filesystem, ""), "backing")
	must(t, os.WriteFile(backing, bytes.Repeat([]byte{0xaa}, deviceSize), 0o600))
	device := strings.TrimSpace(string(tool.Run(t, "losetup", "--find", "--show", "--sector-size", "4096", backing)))
	t.Cleanup(func() { tool.Run(t, "losetup", "--detach", device) })
	return device
}

func TestDeviceIsZeroed(t *testing.T) {
	const diskSize = 5*mib + 512
	for name, c := range map[string]struct {
		filesystem string
		opts       volume.Options
		disk       int
		wholly     bool
	}{
		"unmapped":           {"tmpfs", volume.Options{}, diskSize, true},
		"unmapped blank":     {"tmpfs", volume.Options{}, 0, true},
		"by hand":            {"ramfs", volume.Options{}, diskSize, false},
		"by hand, blank":     {"ramfs", volume.Options{}, 0, false},
		"after an attempt":   {"ramfs", volume.Options{Dirty: true}, diskSize, true},
		"with preallocation": {"tmpfs", volume.Options{Preallocate: true}, diskSize, true},
	} {
		t.Run(name, func(t *testing.T) {
			c.opts.Path, c.opts.Block = dirtyDevice(t, c.filesystem), true
			v, want := open(t, c.opts), make([]byte, deviceSize)
			if c.disk > 0 {
				write(t, v, want, diskSize-3, "end")
				for i := range 20000 { // more pieces than are kept track of
					write(t, v, want, 70001+i*7919%20000*50, "x")
				}
				got := make([]byte, diskSize)
				if _, err := v.ReadAt(got, 0); err != nil || !bytes.Equal(got, want[:diskSize]) {
					t.Errorf("old data shows before the commit, or %v", err)
				}
			}
			must(t, v.Commit(int64(c.disk)))
			must(t, v.Close())
			if !c.wholly {
				copy(want[c.disk+mib:deviceSize-mib], bytes.Repeat([]byte{0xaa}, deviceSize))
			}
			holds(t, c.opts.Path, want)
		})
	}
}

func TestDeviceRefusals(t *testing.T) {
	opts := volume.Options{Path: dirtyDevice(t, "tmpfs"), Block: true}
	v := open(t, opts)
	if _, err := volume.Open(opts); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("opened twice: %v", err)
	}
	if err := v.Commit(deviceSize + 1); fault.KindOf(err) != fault.TooLarge {
		t.Errorf("committed too much: %v", err)
	}
	must(t, v.Close())
	holds(t, opts.Path, bytes.Repeat([]byte{0xaa}, deviceSize))

	denied := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine, and its user with it
		err := unix.Setfsuid(107)
		if err == nil {
			err = unix.Setfsgid(107)
		}
		if err == nil {
			_, err = volume.Open(opts)
		}
		denied <- err
	}()
	if err := <-denied; fault.KindOf(err) != fault.Access || !strings.Contains(err.Error(), "device_ownership_from_security_context") {
		t.Errorf("as another user: %v", err)
	}
}

func TestFileGrowsAsFarAsThereIsRoom(t *testing.T) {
	opts := volume.Options{Path: filepath.Join(mount(t, "tmpfs", "size=6656k"), "disk.img"), Size: 10 * mib, Preallocate: true}
	for range 2 { // the second attempt has the room of the first one's disk
		v := open(t, opts)
		if err := v.Fit(7 * mib); fault.NeedOf(err) != 7*mib {
			t.Errorf("7 MiB fit: %v", err)
		}
		must(t, v.Commit(mib))
		must(t, v.Close())
		holds(t, opts.Path, make([]byte, 6*mib))
	}
}
