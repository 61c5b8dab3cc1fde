package uploadproxy

import (
	"net/http"
	"strings"

	"github.com/decant-project/decant/internal/uploadwire"
)

// whole serves an upload that is made in one request to one of the receiver's paths.
func (p *proxy) whole(path string) handler {
	return func(c *call) (int, *uploadwire.Refusal) {
		return p.withVolume(c, p.timing.ready, func(v volume) (int, error) {
			if v.full() {
				return 0, v.refuseFull(http.StatusServiceUnavailable)
			}
			isForm := strings.HasPrefix(strings.ToLower(c.Request().Header.Get("Content-Type")), "multipart/")
			if v.archive() && !isForm {
				// For an archive, every path takes the bare tar.
				return p.forward(c, v, uploadwire.PlainPath)
			}
			return p.forward(c, v, path)
		})
	}
}

// offerAsync answers the HEAD with which virtctl chooses between two paths.
func (p *proxy) offerAsync(c *call) (int, *uploadwire.Refusal) {
	return p.withVolume(c, p.timing.ready, func(v volume) (int, error) {
		switch {
		case v.full():
			return 0, v.refuseFull(http.StatusServiceUnavailable)
		case v.archive():
			return 0, uploadwire.Refusef(http.StatusNotFound, "an archive is uploaded synchronously")
		}
		_, err := p.findWorker(c.Request().Context(), v)
		return http.StatusOK, err
	})
}
