package disk_test

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/sizing"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
	"github.com/decant-project/decant/pkg/volume"
)

// The disk needs all of the volume, on which a snapshot's data was spilled before that was known.
func TestSpillMakesWayForTheDisk(t *testing.T) {
	const size = 80 * sizing.MiB
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "size=80m"); err != nil {
		tool.Unavailable(t, "mounting needs root: "+err.Error())
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(root, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	raw := disktest.Noise(1, size)
	for i := range raw[:size-20*sizing.MiB] {
		raw[i] = 1
	}
	path := disktest.Qcow2(t, raw, "-c", "-o", "compression_type=zstd")
	tool.Run(t, "qemu-img", "snapshot", "-c", "before", path)
	tool.Run(t, "qemu-io", "-t", "unsafe", "-c", "write -P 1 0 1M", "-c", "write -P 1 60M 20M", path)
	for i := size - 20*sizing.MiB; i < size; i++ {
		raw[i] = 1
	}
	image, options := disktest.Read(t, path), volume.Options{Path: filepath.Join(root, "disk.img")}

	convert := func(opts disk.Options) error {
		target, err := volume.Open(options)
		if err != nil {
			return err
		}
		if _, err = disk.Convert(t.Context(), disktest.Stream(image), target, opts); err == nil {
			err = target.Commit(size)
		}
		return errors.Join(err, target.Close())
	}
	if err := convert(disk.Options{}); fault.KindOf(err) != fault.SpillFull {
		t.Errorf("with nowhere else to spill: %v", err)
	}
	if err := convert(disk.Options{SpillDir: t.TempDir(), SpillLimit: size}); err != nil {
		t.Fatal(err)
	}
	disktest.Same(t, "disk", disktest.Read(t, options.Path), raw)
}
