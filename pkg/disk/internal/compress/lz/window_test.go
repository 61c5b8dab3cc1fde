package lz

import (
	"errors"
	"strings"
	"testing"

	"github.com/decant-project/decant/internal/fault"
)

func TestWindowWithinTheMemoryLimit(t *testing.T) {
	const allowed, chunk = 16 << 20, 1 << 20
	usual := memoryAllowance
	memoryAllowance = func() int64 { return allowed }
	t.Cleanup(func() { memoryAllowance = usual })

	var w Window
	w.Reset(1<<30, chunk)
	if len(w.Buf) > trialSize {
		t.Errorf("a header alone got %d bytes", len(w.Buf))
	}
	for i := range byte(40) {
		w.Reserve(chunk)
		w.Buf[w.Pos] = i
		w.Pos += chunk
	}
	w.Reserve(chunk)
	if err := w.Match(w.Pos, allowed, 1); err != nil || w.Buf[w.Pos] != 40-allowed/chunk || len(w.Buf) > allowed+2*chunk {
		t.Errorf("the furthest match gave %d and %v, in %d bytes", w.Buf[w.Pos], err, len(w.Buf))
	}
	if err := w.Match(w.Pos, 2*allowed, 1); fault.KindOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "1.0 GiB") {
		t.Errorf("past the limit: %v", err)
	}
	if err := w.Match(w.Pos, 1<<30+1, 1); !errors.Is(err, errDistance) {
		t.Errorf("past the window: %v", err)
	}
}
