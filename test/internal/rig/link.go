package rig

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// Link is an unreliable network between a client and one address. It passes
// TCP on untouched, so TLS holds from end to end.
type Link struct {
	// URL is the https URL at which a client enters the link.
	URL string

	t       testing.TB
	mutex   sync.Mutex
	changed *sync.Cond
	target  string
	// sent counts the clients' bytes. None beyond limit is passed on.
	sent, limit int64
	rate        int
	// open holds both ends of every connection, and era counts the cuts.
	open []net.Conn
	era  int
}

const noLimit = 1 << 62

// NewLink returns a link to host:port that lasts until the test ends. It
// carries rate bytes a second towards there, or any number if rate is 0.
func NewLink(t testing.TB, target string, rate int) *Link {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{URL: "https://" + listener.Addr().String(), t: t, target: target, limit: noLimit, rate: rate}
	l.changed = sync.NewCond(&l.mutex)
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(conn)
		}
	}()
	return l
}

func (l *Link) carry(near net.Conn) {
	defer near.Close()
	l.mutex.Lock()
	target, era := l.target, l.era
	l.mutex.Unlock()
	far, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	l.change(func() { l.open = append(l.open, near, far) })
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}()
	buffer := make([]byte, 16<<10)
	for {
		n, err := near.Read(buffer)
		if err != nil || !l.admit(n, era) {
			return
		}
		if _, err := far.Write(buffer[:n]); err != nil {
			return
		}
		if l.rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(l.rate))
		}
	}
}

// admit waits until n more bytes may pass, and reports whether their connection has been spared.
func (l *Link) admit(n, era int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for l.sent >= l.limit && l.era == era {
		l.changed.Wait()
	}
	l.sent += int64(n)
	return l.era == era
}

func (l *Link) change(apply func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	apply()
	l.changed.Broadcast()
}

// Sent counts the bytes that clients have sent, with those of TLS and HTTP.
func (l *Link) Sent() (sent int64) {
	l.change(func() { sent = l.sent })
	return sent
}

// HoldAt stalls the link once Sent has reached total.
func (l *Link) HoldAt(total int) { l.change(func() { l.limit = int64(total) }) }

// Release ends HoldAt.
func (l *Link) Release() { l.HoldAt(noLimit) }

// AwaitHold waits until the link has stalled.
func (l *Link) AwaitHold() {
	l.t.Helper()
	Eventually(l.t, func() (err error) {
		l.change(func() {
			if l.sent < l.limit {
				err = fmt.Errorf("the link has carried %d of %d bytes", l.sent, l.limit)
			}
		})
		return err
	})
}

// Cut breaks every connection.
func (l *Link) Cut() {
	l.change(func() {
		for _, conn := range l.open {
			_ = conn.Close()
		}
		l.open, l.era = nil, l.era+1
	})
}

// Retarget sends later connections to another host:port.
func (l *Link) Retarget(target string) { l.change(func() { l.target = target }) }
