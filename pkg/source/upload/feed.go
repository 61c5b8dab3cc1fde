package upload

import (
	"context"
	"errors"
	"hash"
	"io"
	"sync"
	"time"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/uploadwire"
)

// feed joins the bodies of an upload's requests into one stream. It has no
// buffer: whoever fills the volume reads straight from the connection, so the
// offset counts exactly the bytes that need not be sent again.
type feed struct {
	ctx context.Context
	// size is the length of the upload, or -1.
	size      int64
	resumable bool
	// reading serialises Read, whose last caller may be a goroutine that fill left behind.
	reading sync.Mutex

	mu      sync.Mutex
	changed *sync.Cond
	part    *part
	offset  int64
	hash    hash.Hash
	// waiting is when Read began to wait for the sender, and zero while it does not.
	waiting time.Time
	// end is what Read returns from now on.
	end error
}

// part is the body of one request.
type part struct {
	body      io.Reader
	interrupt func()
	// detached receives nil once the whole body is read, and else what ended it.
	detached chan error
}

var errOvertaken = errors.New("a newer request continues this upload")

func newFeed(ctx context.Context, size int64, resumable bool) *feed {
	f := &feed{ctx: ctx, size: size, resumable: resumable, hash: uploadwire.NewHash()}
	f.changed = sync.NewCond(&f.mu)
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changed.Broadcast()
	})
	return f
}

// position is how far an upload has come.
type position struct {
	offset int64
	digest string
	// silence is how long the sender has kept the upload waiting.
	silence time.Duration
	// attached says that a request is supplying bytes.
	attached bool
}

func (f *feed) position() position {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := position{offset: f.offset, digest: uploadwire.Digest(f.hash), attached: f.part != nil}
	if !f.waiting.IsZero() {
		now.silence = time.Since(f.waiting)
	}
	return now
}

// attach makes body the source of the next bytes, if offset and the optional
// digest describe those so far. An earlier request that is stuck at that very
// offset has lost its connection without our noticing, and makes way.
func (f *feed) attach(body io.Reader, interrupt func(), offset int64, digest string) (detached <-chan error, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if offset != f.offset || (digest != "" && digest != uploadwire.Digest(f.hash)) {
		return nil, false
	}
	if f.part != nil {
		f.part.interrupt()
		f.detach(errOvertaken)
	}
	f.part = &part{body: body, interrupt: interrupt, detached: make(chan error, 1)}
	f.changed.Broadcast()
	return f.part.detached, true
}

func (f *feed) detach(err error) {
	f.part.detached <- err
	f.part = nil
}

// Read blocks between the requests of a resumable upload.
func (f *feed) Read(p []byte) (int, error) {
	f.reading.Lock()
	defer f.reading.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = time.Now()
	defer func() { f.waiting = time.Time{} }()
	for len(p) > 0 {
		switch {
		case f.end != nil:
			return 0, f.end
		case f.ctx.Err() != nil:
			return 0, context.Cause(f.ctx)
		case f.part == nil:
			f.changed.Wait()
		default:
			if n := f.readPart(p); n > 0 {
				return n, nil
			}
		}
	}
	return 0, nil
}

// readPart reads once from the current request. It releases f.mu meanwhile.
func (f *feed) readPart(p []byte) int {
	current := f.part
	f.mu.Unlock()
	n, err := current.body.Read(p)
	f.mu.Lock()
	if f.part != current {
		return 0 // its successor sends these bytes again
	}
	if f.size >= 0 && int64(n) > f.size-f.offset {
		f.end = fault.Errorf(fault.Corrupt, "the upload is longer than the %d bytes that it declared", f.size)
		return 0
	}
	f.offset += int64(n)
	if f.resumable {
		f.hash.Write(p[:n])
	}
	if err != nil {
		f.endPart(err)
	}
	return n
}

func (f *feed) endPart(err error) {
	if errors.Is(err, io.EOF) {
		err = nil
	}
	f.detach(err)
	switch {
	case f.resumable && f.offset < f.size:
	case f.resumable, err == nil:
		f.end = io.EOF
	case errors.As(err, new(*uploadwire.Refusal)):
		f.end = err
	default:
		// The cause is not wrapped, lest a decoder take it for the end of its input.
		f.end = fault.Errorf(fault.Transient, "the upload broke off after %d bytes: %s", f.offset, err.Error())
	}
}

// abandon wakes a Read that waits on the current request's connection.
func (f *feed) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.part != nil {
		f.part.interrupt()
	}
}
