package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/sizing"
	"github.com/decant-project/decant/pkg/source"
	"github.com/decant-project/decant/pkg/source/internal/web"
)

// reader yields an edition's bytes from offset up to end, over as many connections as it takes.
type reader struct {
	ctx     context.Context
	stop    context.CancelFunc
	edition *edition
	offset  int64
	end     int64 // or -1 while the length is unknown

	connection *connection
	// broke is why there is no connection, and fruitless counts the attempts since the last byte.
	broke     error
	fruitless int
	final     error
}

func (r *reader) Read(p []byte) (n int, err error) {
	for n == 0 && r.final == nil && len(p) > 0 {
		switch {
		case r.offset == r.end:
			r.final = io.EOF
		case r.ctx.Err() != nil:
			r.final = context.Cause(r.ctx)
		case r.connection == nil:
			r.final = r.reconnect()
		default:
			n = r.receive(p)
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.final
}

// Close may be called while a Read waits, and ends it.
func (r *reader) Close() error {
	r.stop()
	return nil
}

func (r *reader) receive(p []byte) int {
	if r.end >= 0 {
		p = p[:min(int64(len(p)), r.end-r.offset)]
	}
	n, err := r.connection.read(p, r.edition.stall)
	if n > 0 {
		r.offset += int64(n)
		r.fruitless = 0
	}
	if err == io.EOF && r.end < 0 { // Only a bare EOF is a clean end.
		r.end, r.final = r.edition.lengthAfter(r.ctx, r.connection.response, r.offset)
	}
	if err != nil || r.offset == r.end {
		r.connection.close()
		r.connection = nil
	}
	if err != nil {
		r.broke = web.Failed(fmt.Sprintf("the download of %s broke off after %s", web.Show(r.edition.file.URL), sizing.Human(r.offset)), err)
	}
	return n
}

// reconnect makes one attempt, and returns an error only if no other should follow.
func (r *reader) reconnect() error {
	if !r.edition.provable() {
		return fmt.Errorf("%w; the server gives no strong ETag to continue by, so %w", r.broke, source.ErrRestart)
	}
	pauses := r.edition.file.limits().pauses
	if r.fruitless == len(pauses) {
		return fmt.Errorf("gave up after %d attempts to continue: %w", r.fruitless, r.broke)
	}
	if r.broke != nil {
		r.edition.file.Notify(r.broke.Error() + "; trying to continue")
	}
	if err := web.Sleep(r.ctx, pauses[r.fruitless]); err != nil {
		return err
	}
	r.fruitless++
	r.connection, r.broke = connect(r.ctx, func(ctx context.Context) (*http.Response, error) {
		return r.edition.request(ctx, r.offset, r.end)
	})
	if errors.Is(r.broke, source.ErrRestart) || fault.KindOf(r.broke) != fault.Transient {
		return r.broke
	}
	if r.connection != nil && r.end < 0 {
		if _, total, ok := parseContentRange(r.connection.response.Header.Get("Content-Range")); ok {
			r.end = total
		}
	}
	return nil
}

// ranges reads parts of an edition beside its stream.
type ranges struct {
	ctx     context.Context
	edition *edition
}

func (r ranges) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= r.edition.size {
		return 0, io.EOF
	}
	length := min(int64(len(p)), r.edition.size-offset)
	n, err := io.ReadFull(&reader{ctx: r.ctx, edition: r.edition, offset: offset, end: offset + length}, p[:length])
	switch {
	case fault.KindOf(err) == fault.Access:
		// A link that works only once still serves the whole file in one piece.
		err = fault.Errorf(fault.Transient, "asking for a range: %w, so %w", err, source.ErrRestart)
		fallthrough
	case errors.Is(err, source.ErrRestart):
		r.edition.file.rangesFailed.Store(true)
	case err == nil && n < len(p):
		err = io.EOF
	}
	return n, err
}
