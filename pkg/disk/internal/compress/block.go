package compress

import (
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"

	library "github.com/klauspost/compress/zstd"

	"github.com/decant-project/decant/pkg/disk/internal/compress/inflate"
	"github.com/decant-project/decant/pkg/disk/internal/compress/zstd"
	"github.com/decant-project/decant/pkg/disk/internal/format"
)

// Spare is the capacity that a BlockDecoder needs, and may overwrite, after its output.
const Spare = inflate.Spare

// BlockDecoder unpacks extents, one at a time. Its zero value is ready.
type BlockDecoder struct {
	deflate inflate.Decoder
	zstd    *library.Decoder
}

// Decode unpacks the start of src into dst, of which the caller expects need
// bytes at least. It returns the number of bytes written and read.
func (d *BlockDecoder) Decode(codec format.Codec, dst, src []byte, need int) (n, used int, err error) {
	switch codec {
	case format.Deflate:
		return d.deflate.Decode(dst, src)
	case format.Zlib:
		return d.unzlib(dst, src)
	default:
		return d.unzstd(dst, src, need)
	}
}

func (d *BlockDecoder) unzlib(dst, src []byte) (n, used int, err error) {
	const header, trailer, presetDictionary = 2, 4, 0x20
	if len(src) < header || src[0]&0x0f != 8 || binary.BigEndian.Uint16(src)%31 != 0 || src[1]&presetDictionary != 0 {
		return 0, 0, errors.New("it has no zlib header")
	}
	if n, used, err = d.deflate.Decode(dst, src[header:]); err != nil {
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
		d.zstd, err = library.NewReader(nil, library.WithDecoderConcurrency(1), library.WithDecodeAllCapLimit(true), library.WithDecoderLowmem(false))
		if err != nil {
			return 0, 0, err
		}
	}
	for n < need {
		length, err := zstd.FrameLength(src[used:])
		if err != nil {
			return 0, 0, err
		}
		// With spare capacity the library takes its faster path.
		out, err := d.zstd.DecodeAll(src[used:used+length], dst[n:n:len(dst)+Spare])
		if errors.Is(err, library.ErrDecoderSizeExceeded) || len(out) > len(dst)-n {
			return 0, 0, inflate.ErrOverflow
		} else if err != nil {
			return 0, 0, err
		}
		n, used = n+copy(dst[n:], out), used+length
	}
	return n, used, nil
}
