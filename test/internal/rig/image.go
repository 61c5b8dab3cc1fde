package rig

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/decant-project/decant/internal/testing/tool"
)

// MiB is the unit of disk sizes.
const MiB = 1 << 20

// Disk returns a raw disk that depends only on seed and size. Runs of noise,
// text and zeros take turns, and the first and the last hold noise.
func Disk(seed uint64, size int) []byte {
	const run = 96 << 10
	random := rand.New(rand.NewPCG(seed, 0))
	disk := make([]byte, size)
	for start := 0; start < size; start += run {
		part := disk[start:min(start+run, size)]
		var alphabet, first byte = 0xff, 0
		if kind := random.IntN(4); start > 0 && start+run < size && kind > 0 {
			if kind > 1 {
				continue
			}
			alphabet, first = 0x07, 'a'
		}
		for i := range part {
			part[i] = first + byte(random.Uint32())&alphabet
		}
	}
	return disk
}

// TempFile writes data to a file that lasts until the test ends, and returns its path.
func TempFile(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image")
	Must(t, os.WriteFile(path, data, 0o600))
	return path
}

// Convert returns a raw disk in another format, as in Convert(t, disk, "qcow2", "-c").
func Convert(t testing.TB, raw []byte, format string, qemuImgArgs ...string) []byte {
	t.Helper()
	in := TempFile(t, raw)
	tool.Run(t, "qemu-img", slices.Concat([]string{"convert", "-f", "raw", "-O", format}, qemuImgArgs, []string{in, in + ".out"})...)
	return ReadFile(t, in+".out")
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return data
}

// Pack returns data as a filter such as "gzip", "xz" or "zstd" writes it.
func Pack(t testing.TB, data []byte, filter string) []byte {
	t.Helper()
	command := exec.Command(tool.Path(t, filter), "-1")
	command.Stdin = bytes.NewReader(data)
	packed, err := command.Output()
	Must(t, err)
	return packed
}
