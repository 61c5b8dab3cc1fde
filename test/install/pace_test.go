package install

import (
	"testing"
	"time"

	"github.com/decant-project/decant/test/internal/rig"
)

// BenchmarkInstall starts from what removal leaves: the CRDs, and the image on the node.
func BenchmarkInstall(b *testing.B) {
	if b.N != 1 {
		b.Fatal("run with -benchtime 1x")
	}
	rig.AwaitEmpty(b)
	removeManifest(b)
	began := time.Now()
	applyManifest(b)
	took := time.Since(began)
	rig.ReportPace(b, took, rig.Floor(b, 1))
}
