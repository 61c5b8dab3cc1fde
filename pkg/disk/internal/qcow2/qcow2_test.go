package qcow2_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
)

const mib = 1 << 20

var be = binary.BigEndian

// agrees checks that the image at path gives the disk that QEMU reads from it.
func agrees(t *testing.T, path string) {
	t.Helper()
	raw := filepath.Join(t.TempDir(), "raw")
	tool.Run(t, "qemu-img", "convert", "-f", "qcow2", "-O", "raw", path, raw)
	disktest.Converts(t, disktest.Read(t, path), disktest.Read(t, raw), "qcow2")
}

func create(t *testing.T, options, size string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image")
	tool.Run(t, "qemu-img", "create", "-f", "qcow2", "-o", options, path, size)
	return path
}

func guest(t *testing.T, path string, commands ...string) {
	t.Helper()
	args := []string{"-f", "qcow2", "-t", "unsafe", "-d", "unmap"}
	for _, command := range commands {
		args = append(args, "-c", command)
	}
	tool.Run(t, "qemu-io", append(args, path)...)
}

func TestLayouts(t *testing.T) {
	raw := disktest.Sample(1, 3*mib+512)
	layouts := []string{
		"-o compat=0.10", "-c -o compat=0.10", "-c -o compression_type=zstd", "-c -o compression_type=zstd,cluster_size=2M",
		"-c -o compression_type=zstd,cluster_size=512", "-o extended_l2=on", "-c -o extended_l2=on,cluster_size=16k",
		"-o preallocation=metadata", "-o preallocation=full", "-o lazy_refcounts=on,refcount_bits=1",
		"-c -o cluster_size=512", "-c -o cluster_size=4k", "-c", "-c -o cluster_size=2M",
	}
	for bits := 9; bits <= 21; bits++ {
		layouts = append(layouts, fmt.Sprint("-o cluster_size=", 1<<bits))
	}
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			disktest.Converts(t, disktest.Read(t, disktest.Qcow2(t, raw, strings.Fields(layout)...)), raw, "qcow2")
		})
	}
}

func TestImageWithoutData(t *testing.T) {
	agrees(t, create(t, "compat=1.1", "4M"))
}

func TestResized(t *testing.T) {
	for _, args := range []string{"-o cluster_size=512", "-c -o cluster_size=512", "-c -o cluster_size=1k,compression_type=zstd"} {
		path := disktest.Qcow2(t, disktest.Sample(2, 2*mib), strings.Fields(args)...)
		tool.Run(t, "qemu-img", "resize", path, "12M")
		if image := disktest.Read(t, path); be.Uint64(image[40:]) < uint64(len(image)/2) {
			t.Fatal("the L1 table did not move behind the data")
		}
		guest(t, path, "write -P 7 11M 70k")
		agrees(t, path)
		tool.Run(t, "qemu-img", "resize", "--shrink", path, "1000k")
		agrees(t, path)
	}
}

// A guest's writes and discards leave tables and data in any order, and snapshots leave data that is not the disk's.
func TestUsedImages(t *testing.T) {
	for seed, options := range []string{"cluster_size=512", "cluster_size=4k", "cluster_size=16k,extended_l2=on", "compat=0.10,cluster_size=1k", "cluster_size=64k"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			random, path := rand.New(rand.NewPCG(uint64(seed), 1)), create(t, options, "20M")
			for round := range 3 {
				var commands []string
				for range 40 {
					verb := []string{"write -z", "discard", "write", "write"}[random.IntN(4)]
					if verb == "write" {
						verb = fmt.Sprint("write -P ", 1+random.IntN(255))
					}
					commands = append(commands, fmt.Sprint(verb, " ", 512*random.IntN(39000), " ", 512*(1+random.IntN(600))))
				}
				guest(t, path, commands...)
				tool.Run(t, "qemu-img", "snapshot", "-c", fmt.Sprint("s", round), path)
			}
			agrees(t, path)
			tool.Run(t, "qemu-img", "snapshot", "-a", "s1", path)
			tool.Run(t, "qemu-img", "snapshot", "-d", "s0", path)
			guest(t, path, "write -P 9 5M 1M")
			agrees(t, path)
		})
	}
}

// Small compressed clusters of different L2 tables share sectors, ahead of some of those tables.
func TestCompressedClustersOutOfOrder(t *testing.T) {
	for _, codec := range []string{"zlib", "zstd"} {
		path := create(t, "cluster_size=16k,extended_l2=on,compression_type="+codec, "48M")
		guest(t, path, "write -P 1 8M 256k")
		var commands []string
		for i := range 90 {
			commands = append(commands, fmt.Sprintf("write -c -P %d %dk 16k", i+1, i%3*16<<10+i*16))
		}
		guest(t, path, commands...)
		agrees(t, path)
	}
}

// l2Entry returns the bytes of one entry of the L2 table that an L1 entry names.
func l2Entry(image []byte, l1Index, l2Index uint64) []byte {
	table := be.Uint64(image[be.Uint64(image[40:])+8*l1Index:]) &^ (1 << 63)
	return image[table+8*l2Index:][:8]
}

func TestSharedClusters(t *testing.T) {
	raw := slices.Repeat([]byte("a cluster that compresses "), 6*mib/26)[:5*mib+1024]
	for off := 0; off < len(raw); off += 1024 {
		be.PutUint32(raw[off:], uint32(off))
	}
	for _, args := range []string{"-o cluster_size=4k", "-c -o cluster_size=4k"} {
		image := disktest.Read(t, disktest.Qcow2(t, raw, strings.Fields(args)...))
		copy(l2Entry(image, 0, 9), l2Entry(image, 0, 200))   // within a table
		copy(l2Entry(image, 2, 5), l2Entry(image, 0, 300))   // long passed
		copy(l2Entry(image, 0, 17), l2Entry(image, 1, 100))  // still to come
		copy(l2Entry(image, 1, 400), l2Entry(image, 2, 256)) // cut short by the disk's end
		agrees(t, disktest.Write(t, image))
		l1 := image[be.Uint64(image[40:]):]
		copy(l1[8:16], l1[:8])
		agrees(t, disktest.Write(t, image))
	}
}

func TestTruncated(t *testing.T) {
	raw := append(disktest.Sample(3, 200<<10), disktest.Noise(3, 8<<10)...)
	for _, args := range []string{"-o cluster_size=4k", "-c -o cluster_size=4k", "-c -o cluster_size=4k,compression_type=zstd"} {
		image := disktest.Read(t, disktest.Qcow2(t, raw, strings.Fields(args)...))
		cuts := []int{1, 3, 4, 71, 100, len(image) - 512}
		for cut := 512; cut < len(image)-512; cut += 1021 {
			cuts = append(cuts, cut)
		}
		for _, cut := range cuts {
			disktest.Refused(t, image[:cut], len(raw), fault.Corrupt, "truncated")
		}
	}
}

func TestDamaged(t *testing.T) {
	raw := slices.Repeat([]byte("text"), mib/4)
	plain, packed := disktest.Read(t, disktest.Qcow2(t, raw)), disktest.Read(t, disktest.Qcow2(t, raw, "-c"))
	l1 := be.Uint64(plain[40:])
	l2 := be.Uint64(plain[l1:]) &^ (1 << 63)
	for _, c := range []struct {
		image []byte
		at    uint64
		value any
		kind  fault.Kind
		text  string
	}{
		{plain, 4, uint32(4), fault.Unsupported, "version 4"},
		{plain, 20, uint32(40), fault.Corrupt, "cluster size"},
		{plain, 24, uint64(0), fault.Corrupt, "empty"},
		{plain, 24, uint64(1 << 63), fault.Corrupt, "disk size"},
		{plain, 24, uint64(1 << 50), fault.Corrupt, "L1 table of 1 entries is too small"},
		{plain, 24, uint64(64 * mib), fault.TooLarge, "64Mi"},
		{plain, 32, uint32(1), fault.Unsupported, "encrypted"},
		{plain, 32, uint32(2), fault.Unsupported, "encrypted"},
		{plain, 36, uint32(1<<32 - 1), fault.Corrupt, "L1 table of 34359738360 bytes is too large"},
		{plain, 40, l1 + 8, fault.Corrupt, "impossible offset"},
		{plain, 40, uint64(1 << 40), fault.Corrupt, "truncated or corrupt"},
		{plain, 56, uint32(1<<32 - 1), fault.Corrupt, "refcount table"},
		{plain, 60, uint32(1<<32 - 1), fault.Corrupt, "snapshot table"},
		{plain, 72, uint64(2), fault.Corrupt, "marked"},
		{plain, 72, uint64(1 << 9), fault.Unsupported, "unknown features"},
		{plain, 100, uint32(1 << 30), fault.Corrupt, "header length"},
		{plain, 104, uint8(1), fault.Corrupt, "compression type"},
		{plain, l1, l1, fault.Corrupt, "points at another table"},
		{plain, l1, l2 + 512, fault.Corrupt, "L1 table is invalid"},
		{plain, l2, l2, fault.Corrupt, "points at a table"},
		{plain, l2, l1, fault.Corrupt, "points at a table"},
		{plain, l2, uint64(1 << 50), fault.Corrupt, "truncated or corrupt"},
		{plain, l2, l2 + 1<<16 + 512, fault.Corrupt, "L2 entry for disk offset 0 is invalid"},
		{packed, l2 + 1<<16, uint64(1<<64 - 1), fault.Corrupt, "cannot be unpacked"},
		{packed, l2 + 1<<16, uint16(0x0300), fault.Corrupt, "unpacks to 0 bytes"},
	} {
		image := slices.Clone(c.image)
		if _, err := binary.Encode(image[c.at:], be, c.value); err != nil {
			t.Fatal(err)
		}
		disktest.Refused(t, image, mib, c.kind, c.text)
	}
}

func TestOtherFilesAreNeverOpened(t *testing.T) {
	other := disktest.Write(t, make([]byte, mib))
	disktest.Refused(t, disktest.Read(t, create(t, "backing_fmt=raw,backing_file="+other, "1M")), mib, fault.Unsupported, "backing file")
	disktest.Refused(t, disktest.Read(t, create(t, "data_file="+other, "1M")), mib, fault.Unsupported, "external data file")
}

func TestOneL2TableForTheWholeDisk(t *testing.T) {
	image := disktest.Read(t, disktest.Qcow2(t, disktest.Sample(4, 3*mib), "-o", "cluster_size=512"))
	l1 := image[be.Uint64(image[40:]):]
	copy(l1, slices.Repeat(l1[:8], int(be.Uint32(image[36:]))))
	disktest.Refused(t, image, 3*mib, fault.Corrupt, "in use already")
}
