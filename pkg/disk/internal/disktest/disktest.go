// Package disktest has what the tests of pkg/disk share: sample disks, a target
// in memory, and the two ways in which a file can arrive.
package disktest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk"
)

// Noise returns bytes that do not compress.
func Noise(seed byte, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p) // never fails
	return p
}

// Sample returns a disk of holes, noise, text and repeats, with data in its first and last bytes.
func Sample(seed byte, size int) []byte {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	noise := Noise(seed, 64<<10)
	words := strings.Fields("a the disk volume cluster table extent of to sector\n claim\t 0 1 4096 qcow2 \x00\x00\x00 \xff\xfe")
	p := make([]byte, 0, size+1<<20)
	for len(p) < size {
		end := len(p) + 1 + random.IntN(1<<(6+random.IntN(13)))
		switch random.IntN(5) {
		case 0, 1:
			p = p[:end]
		case 2:
			p = append(p, Noise(byte(random.Uint32()), min(end-len(p), 48<<10))...)
		case 3:
			for len(p) < end {
				p = append(p, words[random.IntN(len(words))]...)
			}
		case 4:
			for period := noise[random.IntN(1000):][:1+random.IntN(1<<random.IntN(15))]; len(p) < end; {
				p = append(p, period...)
			}
		}
	}
	copy(p, "first")
	copy(p[size-4:], "last")
	return p[:size:size]
}

// Memory is a disk.Target.
type Memory []byte

// Capacity is m's length.
func (m Memory) Capacity() int64 { return int64(len(m)) }

// WriteAt panics if p reaches past the capacity.
func (m Memory) WriteAt(p []byte, off int64) (int, error) {
	return copy(m[off:off+int64(len(p)):len(m)], p), nil
}

// ReadAt panics if p reaches past the capacity.
func (m Memory) ReadAt(p []byte, off int64) (int, error) {
	return copy(p, m[off:off+int64(len(p)):len(m)]), nil
}

// Seekable offers file with its length and ranges.
func Seekable(file []byte) disk.Input {
	return disk.Input{Reader: bytes.NewReader(file), Size: int64(len(file)), Ranges: bytes.NewReader(file)}
}

// Stream offers file with neither.
func Stream(file []byte) disk.Input { return disk.Input{Reader: bytes.NewReader(file), Size: -1} }

func bothWays(file []byte) map[string]disk.Input {
	return map[string]disk.Input{"with ranges": Seekable(file), "as a stream": Stream(file)}
}

// Converts checks that file gives want on a target of just that size, however it arrives.
func Converts(t *testing.T, file, want []byte, format string) {
	t.Helper()
	for way, in := range bothWays(file) {
		target := make(Memory, len(want))
		info, err := disk.Convert(t.Context(), in, target, disk.Options{SpillDir: t.TempDir(), SpillLimit: 1 << 30})
		if err != nil {
			t.Fatalf("%s: %v", way, err)
		}
		if wantInfo := (disk.Info{Format: format, VirtualSize: int64(len(want))}); info != wantInfo {
			t.Errorf("%s: got %+v, want %+v", way, info, wantInfo)
		}
		Same(t, way, target, want)
	}
}

// Same fails the test at the first difference.
func Same(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Fatalf("%s: got %d bytes, want %d, and they differ from byte %d", what, len(got), len(want), at)
}

// Refused checks that file fails on a target of the given size with an error of that kind and text, however it arrives.
func Refused(t *testing.T, file []byte, capacity int, kind fault.Kind, text string) {
	t.Helper()
	target := make(Memory, capacity)
	for way, in := range bothWays(file) {
		_, err := disk.Convert(t.Context(), in, target, disk.Options{})
		if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
			t.Errorf("%d bytes %s: got %v (%s), want %s with %q", len(file), way, err, fault.KindOf(err), kind, text)
		}
	}
}

// Filter passes input through a program.
func Filter(t testing.TB, input []byte, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tool.Path(t, program), args...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return out
}

// Write puts content in a new file and returns its path.
func Write(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Qcow2 has qemu-img pack raw, and returns the image's path.
func Qcow2(t testing.TB, raw []byte, args ...string) string {
	t.Helper()
	from := Write(t, raw)
	tool.Run(t, "qemu-img", append(append([]string{"convert", "-f", "raw", "-O", "qcow2"}, args...), from, from+".qcow2")...)
	return from + ".qcow2"
}
