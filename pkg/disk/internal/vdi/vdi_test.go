package vdi_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
)

const size = 3<<20 + 1024

var le = binary.LittleEndian

func TestDynamicAndFixed(t *testing.T) {
	t.Parallel()
	raw := disktest.Sample(1, size)
	clear(raw[1<<20 : 2<<20])
	for _, option := range []string{"static=off", "static=on"} {
		image := disktest.Image(t, raw, "vdi", "-o", option)
		disktest.Converts(t, image, raw, "vdi")
		disktest.Cuts(t, image, size, 68, 511, 520, len(image)-1<<20+1023)
		disktest.Refused(t, image, size-1, fault.TooLarge, "")
	}
}

func TestDiscardedBlockAndBlockPrefix(t *testing.T) {
	t.Parallel()
	raw := disktest.Noise(1, 2<<20)
	image := disktest.Image(t, raw, "vdi")
	disktest.Converts(t, disktest.Patch(image, 512, le, uint32(0xfffffffe)), slices.Concat(make([]byte, 1<<20), raw[1<<20:]), "vdi")

	prefix := disktest.Noise(2, 512)
	prefixed := slices.Concat(image[:1024], prefix, raw[:1<<20], prefix, raw[1<<20:])
	disktest.Converts(t, disktest.Patch(prefixed, 0x17c, le, uint32(512)), raw, "vdi")
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	image := disktest.Image(t, disktest.Noise(1, size), "vdi")
	for name, test := range map[string]struct {
		off   int
		value any
		kind  fault.Kind
		text  string
	}{
		"old version":           {0x46, uint16(0), fault.Unsupported, "version"},
		"differencing":          {0x4c, uint32(4), fault.Unsupported, "parent"},
		"linked":                {0x1a8, "uuid", fault.Unsupported, "parent"},
		"no block size":         {0x178, uint32(0), fault.Corrupt, "blocks have"},
		"short table":           {0x180, uint32(1), fault.Corrupt, "do not cover"},
		"table outside":         {0x154, uint32(1 << 31), fault.Corrupt, "truncated"},
		"block outside":         {512, uint32(77), fault.Corrupt, "outside"},
		"block used twice":      {512, uint32(1), fault.Corrupt, "overlap"},
		"blocks over the table": {0x158, uint32(512), fault.Corrupt, "overlap"},
	} {
		t.Run(name, func(t *testing.T) {
			disktest.Refused(t, disktest.Patch(image, test.off, le, test.value), size, test.kind, test.text)
		})
	}
}
