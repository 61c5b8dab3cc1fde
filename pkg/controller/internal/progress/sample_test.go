package progress

import (
	"testing"

	"github.com/decant-project/decant/pkg/worker"
)

func TestSampleInWords(t *testing.T) {
	for _, tc := range []struct {
		sample        Sample
		percent, text string
	}{
		{Sample{}, "", ""},
		{Sample{Progress: worker.Progress{Done: 1 << 20, Total: 8 << 20}, Rate: 2 << 20}, "12.50%", "1.0 MiB of 8.0 MiB, 2.0 MiB/s, 4s left"},
		{Sample{Progress: worker.Progress{Done: 512, Total: 512}}, "99.99%", "512 B of 512 B"},
		{Sample{Progress: worker.Progress{Done: 2048, Spilled: 1024, Note: "resuming"}}, "", "2.0 KiB so far, 1.0 KiB spilled until the image's tables arrive, resuming"},
	} {
		if percent, text := tc.sample.Percent(), tc.sample.Text(); percent != tc.percent || text != tc.text {
			t.Errorf("got %q and %q, want %q and %q", percent, text, tc.percent, tc.text)
		}
	}
}
