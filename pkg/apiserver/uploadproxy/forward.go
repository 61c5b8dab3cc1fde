package uploadproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/decant-project/decant/internal/uploadwire"
	"github.com/decant-project/decant/pkg/worker"
)

const (
	dialTimeout = 3 * time.Second
	// maxWorkerHeader bounds the header of a worker's answer, in bytes.
	maxWorkerHeader = 64 << 10
)

var errUnreachable = errors.New("the volume's worker cannot be reached")

// Only these headers cross the proxy. The token does not, and a worker, whose
// key its tenant can read, cannot speak in the proxy's name.
var (
	headersIn  = []string{"Content-Type", uploadwire.HeaderOffset, uploadwire.HeaderMetadata, uploadwire.HeaderDigest}
	headersOut = []string{uploadwire.HeaderOffset, uploadwire.HeaderLength, uploadwire.HeaderMetadata, uploadwire.HeaderDigest}
)

// ask passes a call to the worker without its body, so it can be repeated.
func (p *proxy) ask(c *call, v volume, path string) (int, error) {
	conn, err := p.dial(c.Request().Context(), v)
	if err != nil {
		return 0, err
	}
	return relay(c, conn, path, http.NoBody, 0)
}

// forward passes a call to the worker with its body.
func (p *proxy) forward(c *call, v volume, path string) (int, error) {
	if c.Request().ContentLength == 0 {
		return p.ask(c, v, path)
	}
	conn, err := p.dial(c.Request().Context(), v)
	if err != nil {
		return 0, err
	}
	status, err := relay(c, conn, path, io.NopCloser(c), c.Request().ContentLength)
	switch {
	case !errors.Is(err, errUnreachable):
		return status, err
	case !c.Broken():
		return 0, uploadwire.Refusef(http.StatusBadGateway, "%v", err)
	case c.id != "":
		// This is the status on which a tus client asks for the offset and goes on.
		return 0, uploadwire.Refusef(http.StatusConflict, "the request's body stalled or broke off; ask for the offset and go on from there")
	default:
		return 0, uploadwire.Refusef(http.StatusBadRequest, "the request's body stalled or broke off; send the file again")
	}
}

// dial connects to the worker that holds the certificate for this very claim.
func (p *proxy) dial(ctx context.Context, v volume) (net.Conn, error) {
	address, err := p.findWorker(ctx, v)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: dialTimeout},
		Config:    p.Workers.ClientTLS(worker.Name(worker.Upload, string(v.claim.UID))),
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return conn, nil
}

// relay makes one request on conn, and closes it. The body moves through one
// buffer of 32 KiB, so a slow volume slows the sender and costs no memory.
func relay(c *call, conn net.Conn, path string, body io.ReadCloser, length int64) (int, error) {
	defer conn.Close()
	in := c.Request()
	out, err := http.NewRequestWithContext(in.Context(), in.Method, "https://"+conn.RemoteAddr().String()+path, body)
	if err != nil {
		return 0, uploadwire.Refusef(http.StatusInternalServerError, "%v", err)
	}
	out.ContentLength = length
	copyHeaders(out.Header, in.Header, headersIn)
	if length != 0 {
		// The sender is asked for its body only once the worker wants it.
		out.Header.Set("Expect", "100-continue")
	}
	transport := &http.Transport{
		DialTLSContext:         func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives:      true,
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Minute,
		MaxResponseHeaderBytes: maxWorkerHeader,
	}
	resp, err := transport.RoundTrip(out)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode >= http.StatusBadRequest:
		return 0, uploadwire.ReadRefusal(resp)
	case resp.StatusCode < http.StatusOK || resp.StatusCode > http.StatusNoContent:
		return 0, uploadwire.Refusef(http.StatusBadGateway, "the volume's worker answered with status %d", resp.StatusCode)
	}
	copyHeaders(c.Header(), resp.Header, headersOut)
	return resp.StatusCode, nil
}

func copyHeaders(to, from http.Header, keys []string) {
	for _, key := range keys {
		if value := from.Get(key); value != "" {
			to.Set(key, value)
		}
	}
}
