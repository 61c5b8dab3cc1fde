package uploadwire

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/decant-project/decant/internal/safetext"
)

// maxReason bounds the text of a refusal, in bytes.
const maxReason = 2048

// Refusal is an answer other than success.
type Refusal struct {
	Status int
	// Reason is for a person: it names the cause and what would mend it.
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Refusef formats a Refusal.
func Refusef(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Reason: fmt.Sprintf(format, args...)}
}

// ReadRefusal takes the Refusal out of a response. It also makes sense of the
// error page of a gateway on the way.
func ReadRefusal(resp *http.Response) *Refusal {
	if reason, err := strconv.Unquote(resp.Header.Get(HeaderReason)); err == nil {
		return &Refusal{Status: resp.StatusCode, Reason: safetext.Clip(reason, maxReason)}
	}
	// Whatever part of the page arrives will do.
	page, _ := io.ReadAll(io.LimitReader(resp.Body, maxReason))
	if text := strings.Join(strings.Fields(string(page)), " "); text != "" {
		return Refusef(resp.StatusCode, "%s: %s", resp.Status, text)
	}
	return &Refusal{Status: resp.StatusCode, Reason: resp.Status}
}
