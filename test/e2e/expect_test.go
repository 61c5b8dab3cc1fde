package e2e

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// expect reports a value that differs from the wanted one, and goes on.
func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// expectNoWorker checks for a moment that no worker starts.
func expectNoWorker(ns *rig.Namespace) {
	ns.T.Helper()
	rig.Consistently(ns.T, 2*time.Second, func() error {
		if workers := ns.Workers(); len(workers) > 0 {
			return fmt.Errorf("worker %s was started", workers[0].Name)
		}
		return nil
	})
}

// statDisk returns the disk.img of a Filesystem claim, as the storage holds it.
func statDisk(ns *rig.Namespace, claim string) (stat unix.Stat_t) {
	ns.T.Helper()
	ns.Inspect(claim, func(root string) { rig.Must(ns.T, unix.Stat(filepath.Join(root, "disk.img"), &stat)) })
	return stat
}

// digestScript prints, in a rig.Pod, what digestOf returns for the same disk.
func digestScript(disk []byte) string {
	return fmt.Sprintf(`head -c %d "$DISK" | sha256sum | head -c 64`, len(disk))
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// inParallel runs a subtest beside the others, in a namespace of its own.
func inParallel(t *testing.T, name string, test func(t *testing.T, ns *rig.Namespace)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, rig.NewNamespace(t))
	})
}

// bothModes runs a test inParallel for a staged and for a direct DataVolume.
func bothModes(t *testing.T, test func(t *testing.T, ns *rig.Namespace, mode rig.Option)) {
	for name, mode := range map[string]rig.Option{"staged": func(*cdiv1.DataVolume) {}, "direct": rig.Direct} {
		inParallel(t, name, func(t *testing.T, ns *rig.Namespace) { test(t, ns, mode) })
	}
}
