package run

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/worker"
)

// measure takes a disk's size from its length: what a volume holds is raw and is never probed.
func (a attempt) measure() (worker.Result, error) {
	length := fileLength
	if a.Volume.Block {
		length = deviceLength
	}
	size, err := length(a.diskPath())
	if err != nil {
		return worker.Result{}, fault.Errorf(fault.Access, "measuring the disk: %w", err)
	}
	return worker.Result{VirtualSize: size}, nil
}

func fileLength(path string) (int64, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return 0, errors.New("the volume holds no file " + diskFile + ", so the DataVolume must state a size")
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func deviceLength(path string) (int64, error) {
	device, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer device.Close()
	return device.Seek(0, io.SeekEnd)
}
