package compress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/decant-project/decant/pkg/disk/internal/format"
)

var errOverflow = errors.New("it unpacks to more than its place holds")

// BlockDecoder unpacks extents, one at a time. Its zero value is ready.
type BlockDecoder struct {
	src     bytes.Reader
	deflate io.ReadCloser
	zstd    *zstd.Decoder
}

// Decode unpacks the start of src into dst, of which the caller expects need
// bytes at least. It returns the number of bytes written and read.
func (d *BlockDecoder) Decode(codec format.Codec, dst, src []byte, need int) (n, used int, err error) {
	switch codec {
	case format.Deflate:
		return d.inflate(dst, src)
	case format.Zlib:
		return d.unzlib(dst, src)
	default:
		return d.unzstd(dst, src, need)
	}
}

func (d *BlockDecoder) inflate(dst, src []byte) (n, used int, err error) {
	d.src.Reset(src)
	if d.deflate == nil {
		d.deflate = flate.NewReader(&d.src)
	} else if err := d.deflate.(flate.Resetter).Reset(&d.src, nil); err != nil {
		return 0, 0, err
	}
	for err == nil && n < len(dst) {
		var more int
		more, err = d.deflate.Read(dst[n:])
		n += more
	}
	if err == nil {
		var extra [1]byte
		if _, err = io.ReadFull(d.deflate, extra[:]); err == nil {
			err = errOverflow
		}
	}
	if err != io.EOF {
		return 0, 0, err
	}
	return n, len(src) - d.src.Len(), nil
}

func (d *BlockDecoder) unzlib(dst, src []byte) (n, used int, err error) {
	const header, trailer, presetDictionary = 2, 4, 0x20
	if len(src) < header || src[0]&0x0f != 8 || binary.BigEndian.Uint16(src)%31 != 0 || src[1]&presetDictionary != 0 {
		return 0, 0, errors.New("it has no zlib header")
	}
	if n, used, err = d.inflate(dst, src[header:]); err != nil {
		return 0, 0, err
	}
	if used += header + trailer; used > len(src) {
		return 0, 0, io.ErrUnexpectedEOF
	}
	if binary.BigEndian.Uint32(src[used-trailer:]) != adler32.Checksum(dst[:n]) {
		return 0, 0, errors.New("its checksum is wrong")
	}
	return n, used, nil
}

func (d *BlockDecoder) unzstd(dst, src []byte, need int) (n, used int, err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
		if err != nil {
			return 0, 0, err
		}
	}
	for n < need {
		length, err := frameLength(src[used:])
		if err != nil {
			return 0, 0, err
		}
		out, err := d.zstd.DecodeAll(src[used:used+length], dst[n:n:len(dst)])
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > len(dst)-n {
			return 0, 0, errOverflow
		} else if err != nil {
			return 0, 0, err
		}
		if len(out) > 0 && &out[0] != &dst[n] {
			copy(dst[n:], out)
		}
		n, used = n+len(out), used+length
	}
	return n, used, nil
}

// frameLength finds the end of the zstd frame that src starts with.
func frameLength(src []byte) (int, error) {
	var header zstd.Header
	if err := header.Decode(src); err != nil {
		return 0, err
	}
	length := int64(header.HeaderSize) + int64(header.SkippableSize)
	for last := header.Skippable; !last; {
		if length+blockHeaderSize > int64(len(src)) {
			return 0, io.ErrUnexpectedEOF
		}
		block := parseBlockHeader(src[length:])
		length, last = length+blockHeaderSize+int64(block.stored()), block.last
	}
	if header.HasCheckSum {
		length += 4
	}
	if length > int64(len(src)) {
		return 0, io.ErrUnexpectedEOF
	}
	return int(length), nil
}

const (
	blockHeaderSize = 3
	rleBlock        = 1
)

// blockHeader starts each block of a zstd frame.
type blockHeader struct {
	last bool
	kind int
	size int
}

func parseBlockHeader(b []byte) blockHeader {
	bits := int(b[0]) | int(b[1])<<8 | int(b[2])<<16
	return blockHeader{last: bits&1 != 0, kind: bits >> 1 & 3, size: bits >> 3}
}

// stored is the number of bytes that follow the header.
func (h blockHeader) stored() int {
	if h.kind == rleBlock {
		return 1
	}
	return h.size
}
