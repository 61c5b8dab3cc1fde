package peer

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decant-project/decant/internal/testing/trees"
	"github.com/decant-project/decant/pkg/worker"
)

// script is a sender whose frames are lines: a kind and an offset, as one digit each, and a payload.
type script string

func (s script) RoundTrip(*http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	out := newEncoder(reply)
	for line := range strings.SplitSeq(string(s), "\n") {
		if len(line) < 2 {
			continue
		}
		if err := out.write(frameKind(line[0]-'0'), int64(line[1])-'0', []byte(line[2:])); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(reply.Body)}, out.flush()
}

// FuzzReceive checks that frames with a right checksum and any content stay inside the volume.
func FuzzReceive(f *testing.F) {
	f.Add("40\n" + `10{"disk":9,"total":4}` + "\n32data\n60")
	f.Add(`10{"tree":true}` + "\n" + `20{"name":"YQ==","mode":420,"size":9,"stored":4}` + "\n35data\n" + `20{"name":"Yg==","link":"YQ=="}` + "\n60")
	f.Add(`10{"tree":true}` + "\n" + `20{"name":"YQ==","mode":134217728,"link":"Li4="}` + "\n" + `20{"name":"YS9i","mode":2147483648}` + "\n60")
	f.Add(`50{"kind":"Access","message":"closed"}`)
	f.Fuzz(func(t *testing.T, frames string) {
		outside := trees.Dir(t)
		target := worker.Volume{Path: filepath.Join(outside, "volume"), Limit: 1 << 20}
		if err := os.Mkdir(target.Path, 0o700); err != nil {
			t.Fatal(err)
		}
		_, err := Receive(t.Context(), &http.Client{Transport: script(frames)}, "https://sender.invalid", target, nil)
		if err == nil && !strings.Contains(frames, "\n6") {
			t.Error("a copy succeeded without an end frame")
		}
		if beside, err := os.ReadDir(outside); err != nil || len(beside) != 1 {
			t.Errorf("beside the volume are %v, %v", beside, err)
		}
	})
}
