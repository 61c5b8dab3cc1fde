// Package compress reads the compressions around whole files, and those of single extents.
package compress

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/decant-project/decant/pkg/disk/internal/format"
)

const (
	maxWindow = 2 << 30
	inputSize = 128 << 10
)

// The compressions of whole files.
var (
	Gzip = format.Wrapper{Name: "gzip", Match: func(h []byte) bool { return bytes.HasPrefix(h, []byte("\x1f\x8b\x08")) },
		Open: opener(func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) })}
	XZ = format.Wrapper{Name: "xz", Match: func(h []byte) bool { return bytes.HasPrefix(h, []byte("\xfd7zXZ\x00")) },
		Open: opener(func(r io.Reader) (io.Reader, error) { return xz.NewReader(r, maxWindow) })}
	Zstd = format.Wrapper{Name: "zstd", Match: func(h []byte) bool {
		return len(h) >= 4 && (binary.LittleEndian.Uint32(h) == 0xfd2fb528 || binary.LittleEndian.Uint32(h)&^15 == 0x184d2a50)
	}, Open: opener(func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	})}
	Bzip2 = format.Wrapper{Name: "bzip2", Match: func(h []byte) bool {
		return len(h) >= 10 && string(h[:3]) == "BZh" && (string(h[4:10]) == "1AY&SY" || string(h[4:10]) == "\x17rE8P\x90")
	}, Open: opener(func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil })}
)

func opener(open func(io.Reader) (io.Reader, error)) func(context.Context, format.Stream, format.Options) (format.Inner, error) {
	return func(_ context.Context, outer format.Stream, _ format.Options) (format.Inner, error) {
		r, err := open(bufio.NewReaderSize(outer, inputSize))
		return format.Inner{Stream: format.Stream{Reader: r, Size: -1}}, err
	}
}
