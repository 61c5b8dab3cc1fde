// Package layout reads the block tables of formats in which no byte of the
// file has two uses, and refuses a file where one does.
package layout

import (
	"cmp"
	"slices"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/format"
)

const (
	// Sector is the unit in which most formats count.
	Sector = 512
	// maxDisk is the largest disk of any of these formats: VHDX's 64 TiB.
	maxDisk = 64 << 40
	// MaxOffset is far past the end of any image, and low enough that sums cannot overflow.
	MaxOffset = 1 << 56

	maxSpans  = 1 << 23
	tablePart = 64 << 10
)

// Image keeps track of which parts of a file are in use.
type Image struct {
	name  string
	file  format.File
	size  int64
	spans []span
}

type span struct{ off, end int64 }

// New starts on a file. Messages call its format by name.
func New(name string, file format.File) *Image { return &Image{name: name, file: file} }

// Corrupt says that the image is damaged, and how.
func (m *Image) Corrupt(how string, args ...any) error {
	return fault.Errorf(fault.Corrupt, "the "+m.name+" image is damaged: "+how, args...)
}

// Declare states the disk's size in bytes.
func (m *Image) Declare(size uint64) error {
	if size == 0 {
		return m.Corrupt("its disk has a size of 0")
	}
	if size > maxDisk {
		return fault.Errorf(fault.Unsupported, "the %s image claims a disk of %d bytes; the limit is 64 TiB", m.name, size)
	}
	m.size = int64(size)
	return m.file.Declare(m.size)
}

// Reserve marks length bytes at off as in use.
func (m *Image) Reserve(off, length int64) error {
	if off < 0 || off > MaxOffset {
		return m.Corrupt("a table points outside the file")
	}
	if last := len(m.spans) - 1; last >= 0 && m.spans[last].end == off {
		m.spans[last].end += length
		return nil
	}
	if len(m.spans) == maxSpans {
		return fault.Errorf(fault.Unsupported, "the %s image is in more than %d fragments; rewrite it with qemu-img convert", m.name, maxSpans)
	}
	m.spans = append(m.spans, span{off, off + length})
	return nil
}

// Place maps the block at off in the file to the disk, as far as the disk reaches.
func (m *Image) Place(off, disk, length int64) error {
	length = min(length, m.size-disk)
	if err := m.Reserve(off, length); err != nil {
		return err
	}
	return m.file.Place(format.Extent{File: off, Length: length, Disk: disk})
}

// Table reserves a table of count entries of width bytes, and visits each.
func (m *Image) Table(off, count, width int64, visit func(index int64, entry []byte) error) error {
	if err := m.Reserve(off, count*width); err != nil {
		return err
	}
	if err := m.file.Require(off + count*width); err != nil {
		return err
	}
	buf := make([]byte, min(count*width, tablePart))
	for index := int64(0); index < count; {
		part := buf[:min(int64(len(buf)), (count-index)*width)]
		if err := m.file.Read(part, off+index*width); err != nil {
			return err
		}
		for ; len(part) > 0; part, index = part[width:], index+1 {
			if err := visit(index, part[:width]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Check refuses parts that overlap, and a file that ends less than trailer bytes after the last one.
func (m *Image) Check(trailer int64) error {
	slices.SortFunc(m.spans, func(a, b span) int { return cmp.Compare(a.off, b.off) })
	var end int64
	for _, s := range m.spans {
		if s.off < end && s.end > s.off {
			return m.Corrupt("its tables and blocks overlap at byte %d", s.off)
		}
		end = max(end, s.end)
	}
	m.spans = nil
	return m.file.Require(end + trailer)
}

// Count is how many units it takes to cover size.
func Count(size, unit int64) int64 { return (size + unit - 1) / unit }

// PowerOfTwo reports whether n is one, from least to most.
func PowerOfTwo(n, least, most int64) bool { return least <= n && n <= most && n&(n-1) == 0 }
