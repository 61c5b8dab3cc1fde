package inflate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/decant-project/decant/pkg/disk/internal/compress/lz"
)

// GzipMagic starts each member of a gzip file.
const GzipMagic = "\x1f\x8b\x08"

const (
	windowSize = 32 << 10
	chunkSize  = 128 << 10
)

// The flags of a member's header.
const (
	hasHeaderSum = 2 << iota
	hasExtra
	hasName
	hasComment
	reservedFlags = 0xe0
)

type gzipReader struct {
	in       *lz.Input
	decoder  Decoder
	window   lz.Window
	inMember bool
	sum      uint32
	size     uint32
	// blocked means that the latest member is bgzip's, whose files end with an empty one.
	blocked bool
}

// NewGzipReader returns the content of all the members in r.
func NewGzipReader(r io.Reader) io.Reader {
	return lz.Chunks((&gzipReader{in: lz.NewInput(r)}).next).Reader()
}

func (g *gzipReader) next() ([]byte, error) {
	switch {
	case !g.inMember:
		return nil, g.startMember()
	case g.decoder.phase == atEnd:
		return nil, g.endMember()
	}
	const want = 2 * maxHeader
	input, err := g.in.Peek(want)
	if err != nil {
		return nil, err
	}
	w, d := &g.window, &g.decoder
	w.Reserve(chunkSize + overshoot)
	start := w.Pos
	if err := d.run(w, start+chunkSize, input, len(input) < want); err != nil {
		return nil, err
	}
	if d.phase == atEnd {
		d.pos += 7
	}
	g.in.Discard(int(d.pos / 8))
	d.pos %= 8
	chunk := w.Buf[start:w.Pos]
	g.sum, g.size = crc32.Update(g.sum, crc32.IEEETable, chunk), g.size+uint32(len(chunk))
	return chunk, nil
}

func (g *gzipReader) startMember() error {
	start, err := g.in.Peek(len(GzipMagic))
	if err != nil {
		return err
	}
	if len(start) == 0 || !bytes.HasPrefix([]byte(GzipMagic), start[:min(len(start), len(GzipMagic))]) {
		return g.endFile()
	}
	header, err := g.in.Take(10)
	if err != nil {
		return err
	}
	if err := g.readOptionalFields(header[3], crc32.ChecksumIEEE(header)); err != nil {
		return err
	}
	g.window.Reset(windowSize, 2*chunkSize)
	g.inMember, g.sum, g.size, g.decoder.phase, g.decoder.pos = true, 0, 0, atHeader, 0
	return nil
}

// readOptionalFields reads the rest of a header, whose CRC so far is sum.
func (g *gzipReader) readOptionalFields(flags byte, sum uint32) error {
	if flags&reservedFlags != 0 {
		return errors.New("its header is invalid")
	}
	take := func(n int) ([]byte, error) {
		field, err := g.in.Take(n)
		sum = crc32.Update(sum, crc32.IEEETable, field)
		return field, err
	}
	if g.blocked = false; flags&hasExtra != 0 {
		field, err := take(2)
		if err == nil {
			field, err = take(int(binary.LittleEndian.Uint16(field)))
		}
		if err != nil {
			return err
		}
		g.blocked = bytes.HasPrefix(field, []byte("BC\x02\x00"))
	}
	for _, text := range []byte{hasName, hasComment} {
		for b := flags & text; b != 0; {
			field, err := take(1)
			if err != nil {
				return err
			}
			b = field[0]
		}
	}
	if flags&hasHeaderSum == 0 {
		return nil
	}
	stated, err := g.in.Take(2)
	if err == nil && binary.LittleEndian.Uint16(stated) != uint16(sum) {
		return errors.New("its header's checksum is wrong")
	}
	return err
}

func (g *gzipReader) endMember() error {
	trailer, err := g.in.Take(8)
	if err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer) != g.sum || binary.LittleEndian.Uint32(trailer[4:]) != g.size {
		return errors.New("its checksum is wrong")
	}
	g.inMember = false
	return nil
}

// endFile accepts padding after the last member, and the metadata that OpenWrt
// appends to its images. Anything else may be a damaged member, and so part of the disk.
func (g *gzipReader) endFile() error {
	const maxMetadata, metadataTrailer = 64 << 10, 16
	if _, _, err := g.in.SkipZeros(); err != nil {
		return err
	}
	rest, err := g.in.Peek(maxMetadata)
	switch {
	case err != nil:
		return err
	case len(rest) == 0 && g.blocked && g.size > 0:
		return io.ErrUnexpectedEOF
	case len(rest) == 0,
		len(rest) < maxMetadata && bytes.HasPrefix(rest[max(len(rest)-metadataTrailer, 0):], []byte("FWx0")):
		return io.EOF
	}
	return errors.New("its last member is followed by something else")
}
