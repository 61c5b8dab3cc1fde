package disktest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk"
)

// Image has qemu-img pack raw in one of its formats.
func Image(t testing.TB, raw []byte, format string, args ...string) []byte {
	t.Helper()
	from := Write(t, raw)
	tool.Run(t, "qemu-img", slices.Concat([]string{"convert", "-f", "raw", "-O", format}, args, []string{from, from + ".image"})...)
	return Read(t, from+".image")
}

// Patch returns a copy of file with a number, or the bytes of a string, at off.
func Patch(file []byte, off int, order binary.ByteOrder, value any) []byte {
	file = slices.Clone(file)
	if text, ok := value.(string); ok {
		value = []byte(text)
	}
	if _, err := binary.Encode(file[off:], order, value); err != nil {
		panic(fmt.Sprintf("%T at %d: %v", value, off, err))
	}
	return file
}

// Cuts checks that file is Corrupt when it is cut to each of the lengths, and to some more between the least and the greatest.
func Cuts(t *testing.T, file []byte, capacity int, lengths ...int) {
	t.Helper()
	least, greatest := slices.Min(lengths), slices.Max(lengths)
	for i := range 7 {
		between := least + (greatest-least)*i/7
		lengths = append(lengths, between, max(between&^511, least))
	}
	for _, length := range lengths {
		Refused(t, file[:length], capacity, fault.Corrupt, "")
	}
}

// Streams checks that file converts with no ranges and no room to spill.
func Streams(t *testing.T, file, want []byte) {
	t.Helper()
	target := make(Memory, len(want))
	if _, err := disk.Convert(t.Context(), Stream(file), target, disk.Options{}); err != nil {
		t.Fatal(err)
	}
	Same(t, "in one pass", target, want)
}

// SumVHD mends the checksums of a VHD's footers, and of a header in the usual place.
func SumVHD(file []byte) []byte {
	for _, part := range []struct {
		cookie         string
		off, size, sum int
	}{{"conectix", 0, 512, 64}, {"cxsparse", 512, 1024, 36}, {"conectix", len(file) - 512, 512, 64}} {
		if part.off < 0 || part.off+part.size > len(file) || string(file[part.off:][:8]) != part.cookie {
			continue
		}
		block := file[part.off:][:part.size]
		clear(block[part.sum:][:4])
		var sum uint32
		for _, b := range block {
			sum += uint32(b)
		}
		binary.BigEndian.PutUint32(block[part.sum:], ^sum)
	}
	return file
}

// SumVHDX mends the checksums of a VHDX's headers and region tables.
func SumVHDX(file []byte) []byte {
	for i, size := range []int{4 << 10, 4 << 10, 64 << 10, 64 << 10} {
		if off := (i + 1) << 16; off+size <= len(file) {
			block := file[off:][:size]
			clear(block[4:8])
			binary.LittleEndian.PutUint32(block[4:], crc32.Checksum(block, crc32.MakeTable(crc32.Castagnoli)))
		}
	}
	return file
}
