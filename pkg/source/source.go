// Package source says what an origin of bytes must offer. Origins know nothing
// of image formats.
package source

import (
	"context"
	"io"
)

// Source yields one file's bytes.
type Source interface {
	// Open starts reading at the first byte.
	Open(ctx context.Context) (*Stream, error)
}

// Stream is an opened Source. Reading to io.EOF is verifying: a short file or
// a wrong checksum or digest is returned in its place.
type Stream struct {
	io.ReadCloser
	// Size is the file's length in bytes, or -1 if the origin does not tell.
	Size int64
	// Ranges reads parts of the very same file out of order, without moving the
	// stream. Each call may cost a request, so it is for metadata only. It is
	// nil if the origin cannot do that.
	Ranges io.ReaderAt
	// Labels are those that the origin asks to have put on the claim.
	Labels map[string]string
}
