package uploadwire

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decant-project/decant/internal/safetext"
)

// Exchange is the server's side of one request that may have a long body. As an
// io.Reader it is that body, and may be handed to another goroutine. Every
// Exchange must end in one call of Reply or Refuse, which takes the body back.
type Exchange struct {
	// Linger is how long a sender may go on sending after an early answer. Many
	// clients read nothing until they have sent everything, and closing the
	// connection on them would destroy the answer.
	Linger time.Duration

	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	idle    time.Duration

	answered atomic.Bool
	stalled  atomic.Bool
	// ended is set once the body has given io.EOF, and broken once it has given anything else.
	ended, broken atomic.Bool

	reading  sync.Mutex
	watchdog *time.Timer

	// finished says that the handler may have returned, after which w must not be touched.
	finishing sync.Mutex
	finished  bool
}

var errAnswered = errors.New("the request has been answered")

// Begin starts an Exchange. A Read fails once it has waited idle for the
// sender; time that the sender spends waiting for us does not count.
func Begin(w http.ResponseWriter, r *http.Request, idle time.Duration) *Exchange {
	x := &Exchange{Linger: time.Second, w: w, r: r, control: http.NewResponseController(w), idle: idle}
	x.ended.Store(r.ContentLength == 0)
	x.watchdog = time.AfterFunc(idle, func() {
		x.stalled.Store(true)
		x.Interrupt()
	})
	x.watchdog.Stop()
	return x
}

// Request is the request, whose Body must not be read directly.
func (x *Exchange) Request() *http.Request { return x.r }

// Header is the header of the answer.
func (x *Exchange) Header() http.Header { return x.w.Header() }

// Broken reports whether the body has failed before its end.
func (x *Exchange) Broken() bool { return x.broken.Load() }

func (x *Exchange) Read(p []byte) (int, error) {
	x.reading.Lock()
	defer x.reading.Unlock()
	if x.answered.Load() {
		return 0, errAnswered
	}
	x.watchdog.Reset(x.idle)
	n, err := x.r.Body.Read(p)
	x.watchdog.Stop()
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		x.ended.Store(true)
	default:
		x.broken.Store(true)
		if x.stalled.Load() {
			err = fmt.Errorf("nothing arrived for %v", x.idle)
		}
	}
	return n, err
}

// Interrupt makes a waiting Read fail, and all later ones.
func (x *Exchange) Interrupt() {
	x.finishing.Lock()
	defer x.finishing.Unlock()
	if !x.finished && !x.ended.Load() {
		// This fails only for a connection that is gone, where Read fails by itself.
		_ = x.control.SetReadDeadline(time.Unix(1, 0))
	}
}

// Refuse answers with a Refusal.
func (x *Exchange) Refuse(refusal *Refusal) {
	reason := safetext.Clip(refusal.Reason, maxReason)
	x.Header().Set(HeaderReason, strconv.QuoteToASCII(reason))
	x.Reply(refusal.Status, reason+"\n")
}

// Reply answers at once, however much of the body is unread. When it returns,
// nobody is reading the body any more.
func (x *Exchange) Reply(status int, text string) {
	x.answered.Store(true)
	// HTTP/2 can end one direction of a stream alone, so it needs no lingering.
	linger := !x.ended.Load() && x.r.ProtoMajor == 1
	if linger {
		x.Header().Set("Connection", "close")
		// Otherwise net/http would wait for more of the body before it sent the answer.
		_ = x.control.EnableFullDuplex()
	}
	if text != "" {
		x.Header().Set("Content-Type", "text/plain; charset=utf-8")
		x.Header().Set("X-Content-Type-Options", "nosniff")
	}
	if status != http.StatusNoContent {
		x.Header().Set("Content-Length", strconv.Itoa(len(text)))
	}
	x.w.WriteHeader(status)
	// A sender that cannot be reached cannot be told so either.
	_, _ = io.WriteString(x.w, text)
	_ = x.control.Flush()

	if linger {
		x.discardBody()
	}
	x.Interrupt()
	x.reading.Lock()
	defer x.reading.Unlock()
	x.finishing.Lock()
	defer x.finishing.Unlock()
	x.finished = true
}

func (x *Exchange) discardBody() {
	limit := time.AfterFunc(x.Linger, x.Interrupt)
	defer limit.Stop()
	x.reading.Lock()
	defer x.reading.Unlock()
	_, _ = io.Copy(io.Discard, x.r.Body)
}
