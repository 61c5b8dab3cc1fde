package engine_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
	"github.com/decant-project/decant/pkg/disk/internal/engine"
	"github.com/decant-project/decant/pkg/disk/internal/format"
	"github.com/decant-project/decant/pkg/disk/internal/spill"
)

// convert maps file, as a stream, with a format made up on the spot.
func convert(t *testing.T, file []byte, size int, place func(format.File) error) (disktest.Memory, error) {
	image := engine.Image{Stream: format.Stream{Reader: bytes.NewReader(file), Size: -1}, Head: file[:format.HeadSize]}
	layout := format.Format{Name: "test", Map: func(f format.File) error {
		if err := f.Declare(int64(size)); err != nil {
			return err
		}
		return place(f)
	}}
	target := make(disktest.Memory, size)
	_, err := engine.Convert(t.Context(), image, layout, target, spill.Options{Dir: t.TempDir(), Limit: 1 << 30})
	return target, err
}

// A fragmented image has more extents than wait in memory, here both before and behind the stream.
func TestExtentsInAnyOrderAndNumber(t *testing.T) {
	const count, length = 400_000, 24
	file, want := disktest.Noise(1, count*length), make([]byte, count*length)
	got, err := convert(t, file, len(want), func(f format.File) error {
		if err := f.Read(make([]byte, 1), int64(len(file)/2)); err != nil {
			return err
		}
		for disk, from := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
			if from == count/2 {
				continue
			}
			copy(want[disk*length:][:length], file[from*length:])
			if err := f.Place(format.Extent{File: int64(from * length), Length: length, Disk: int64(disk * length)}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	disktest.Same(t, "disk", got, want)
}

func TestImpossibleExtents(t *testing.T) {
	const size = 1 << 20
	file := disktest.Noise(2, size)
	for name, extents := range map[string][]format.Extent{
		"past the file":      {{File: size - 1, Length: 2}},
		"before the file":    {{File: -1, Length: 2}},
		"past all offsets":   {{File: 1<<63 - 1, Length: 2}},
		"past the disk":      {{Length: 1, Disk: size}},
		"the disk twice":     {{Length: size}, {Length: size}},
		"packed without end": {{Length: 1 << 40, Size: 512, Codec: format.Deflate}},
		"in a table":         {{File: size / 2, Length: 512}},
	} {
		_, err := convert(t, file, size, func(f format.File) error {
			err := f.Read(make([]byte, 512), size/2)
			for _, e := range extents {
				if err == nil {
					err = f.Place(e)
				}
			}
			return err
		})
		if fault.KindOf(err) != fault.Corrupt {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
