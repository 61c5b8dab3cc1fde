// Package xz decodes the .xz format with LZMA2 alone, as nearly every file has
// it, or with the ARM64 filter. It decodes a chunk at a time straight into its window, and the blocks of
// a parallel compressor side by side.
package xz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/maphash"
	"io"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/compress/lz"
)

// Magic starts each stream of a file.
const Magic = "\xfd7zXZ\x00"

// edgeSize is the length of a stream's header, and of its footer.
const edgeSize = 12

var errIndex = errors.New("its index does not match its blocks")

// HasFilters reports whether the file that starts with head uses filters that this package lacks.
func HasFilters(head []byte) bool {
	if len(head) <= edgeSize || head[edgeSize] == 0 {
		return false
	}
	end := edgeSize + (int(head[edgeSize])+1)*4
	if end > len(head) {
		return false
	}
	_, err := parseBlockHeader(head[edgeSize:end])
	return errors.Is(err, errFilters)
}

type reader struct {
	in     *lz.Input
	window lz.Window

	// Of the current stream, if newCheck is set:
	newCheck  func() check
	checkKind byte
	blocks    maphash.Hash // of what the index must say
}

// NewReader returns the content of all the streams in r.
func NewReader(r io.Reader) io.Reader {
	x := &reader{in: lz.NewInput(r)}
	return lz.Blocks(x.in, x.nextBlock).Reader()
}

func (x *reader) nextBlock() (lz.Block, error) {
	for {
		if x.newCheck == nil {
			if err := x.startStream(); err != nil {
				return lz.Block{}, err
			}
		}
		first, err := x.in.Peek(1)
		switch {
		case err != nil:
			return lz.Block{}, err
		case len(first) == 0:
			return lz.Block{}, io.ErrUnexpectedEOF
		case first[0] != 0:
			return x.readBlock((int(first[0]) + 1) * 4)
		}
		if err := x.endStream(); err != nil {
			return lz.Block{}, err
		}
	}
}

func (x *reader) startStream() error {
	padding, ended, err := x.in.SkipZeros()
	switch {
	case err != nil:
		return err
	case padding%4 != 0:
		return errors.New("the padding after a stream is invalid")
	case ended:
		return io.EOF
	}
	header, err := x.in.Take(edgeSize)
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(header, []byte(Magic)) || !endsInCRC(header[len(Magic):]) {
		return errors.New("a stream's header is invalid")
	}
	if x.checkKind, x.newCheck = header[7], checks[header[7]]; x.newCheck == nil || header[6] != 0 {
		return fault.Errorf(fault.Unsupported, "the xz file has unknown flags (%#x)", header[6:8])
	}
	x.blocks.Reset()
	return nil
}

func (x *reader) readBlock(headerLength int) (lz.Block, error) {
	raw, err := x.in.Take(headerLength)
	if err != nil {
		return lz.Block{}, err
	}
	header, err := parseBlockHeader(raw)
	if err != nil {
		return lz.Block{}, err
	}
	b := &block{header: header, check: x.newCheck(), sinceReset: unknown}
	if header.arm64 {
		b.filter = &arm64Filter{pos: header.arm64Start}
	}
	record := func(packed, size int64) {
		maphash.WriteComparable(&x.blocks, [2]int64{header.length + packed + int64(b.check.Size()), size})
	}
	found := lz.Block{Decode: func(in *lz.Input, w *lz.Window) lz.Chunks {
		if w == nil {
			w = &x.window
			w.Reset(header.reach(), maxChunk)
		}
		b.in, b.window, b.start, b.model = in, w, in.Offset(), models.Get().(*lzma)
		return b.next
	}}
	if header.packed == unknown || header.size == unknown {
		b.ended = record
	} else {
		record(header.packed, header.size)
		if b.filter == nil { // blocks side by side are taken straight from their windows
			found.Packed, found.Size = (header.packed+3)&^3+int64(b.check.Size()), header.size
		}
	}
	return found, nil
}

// reach is how far back the block's matches can go.
func (h blockHeader) reach() int64 {
	if h.size == unknown {
		return h.dictionary
	}
	return max(min(h.dictionary, h.size), 1)
}

// endStream reads the index and the footer.
func (x *reader) endStream() error {
	var listed maphash.Hash
	listed.SetSeed(x.blocks.Seed())
	length, err := readIndex(x.in, func(packed, size int64) { maphash.WriteComparable(&listed, [2]int64{packed, size}) })
	if err != nil {
		return err
	}
	if listed.Sum64() != x.blocks.Sum64() {
		return errIndex
	}
	footer, err := x.in.Take(edgeSize)
	if err != nil {
		return err
	}
	if indexLength(footer) != length || footer[9] != x.checkKind {
		return errors.New("a stream's footer is invalid")
	}
	x.newCheck = nil
	return nil
}

// indexLength returns what a footer says of the index before it, or 0 if it is no footer.
func indexLength(footer []byte) int64 {
	if string(footer[10:]) != "YZ" || footer[8] != 0 || crc32.ChecksumIEEE(footer[4:10]) != binary.LittleEndian.Uint32(footer) {
		return 0
	}
	return (int64(binary.LittleEndian.Uint32(footer[4:])) + 1) * 4
}

// summingReader reads bytes and keeps their CRC.
type summingReader struct {
	in  *lz.Input
	sum uint32
}

func (s *summingReader) ReadByte() (byte, error) {
	b, err := s.in.Take(1)
	if err != nil {
		return 0, err
	}
	s.sum = crc32.Update(s.sum, crc32.IEEETable, b)
	return b[0], nil
}

// readIndex shows visit each block's length without padding and its size, and returns the index's own length.
func readIndex(in *lz.Input, visit func(packed, size int64)) (int64, error) {
	start, r := in.Offset(), &summingReader{in: in}
	if _, err := r.ReadByte(); err != nil {
		return 0, err
	}
	count, err := readNumber(r)
	for ; count > 0 && err == nil; count-- {
		var packed, size int64
		if packed, err = readNumber(r); err == nil {
			size, err = readNumber(r)
			visit(packed, size)
		}
	}
	if err != nil {
		return 0, err
	}
	padding := int((start - in.Offset()) & 3)
	end, err := in.Take(padding + 4)
	if err != nil {
		return 0, err
	}
	if !allZero(end[:padding]) || crc32.Update(r.sum, crc32.IEEETable, end[:padding]) != binary.LittleEndian.Uint32(end[padding:]) {
		return 0, errIndex
	}
	return in.Offset() - start, nil
}

// Measure returns what the last stream of a file unpacks to, by its index, and
// whether that stream is the whole file. It returns 0 if one request does not tell.
func Measure(file io.ReaderAt, length int64) (size int64, whole bool) {
	const maxTail, maxSize = 256 << 10, 1 << 60
	tail := make([]byte, min(length, maxTail))
	if n, _ := file.ReadAt(tail, length-int64(len(tail))); n < len(tail) || n < 2*edgeSize {
		return 0, false
	}
	footer := len(tail) - edgeSize
	index := int64(footer) - indexLength(tail[footer:])
	if index < 0 {
		return 0, false
	}
	covered := edgeSize + int64(len(tail)) - index
	_, err := readIndex(lz.InputOf(tail[index:footer]), func(packed, unpacked int64) {
		covered, size = min(covered+(packed+3)&^3, maxSize), min(size+unpacked, maxSize)
	})
	if err != nil || covered > length {
		return 0, false
	}
	return size, covered == length
}
