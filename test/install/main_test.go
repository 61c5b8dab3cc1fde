// Package install restarts, reconfigures, upgrades and removes Decant on the
// local cluster. Its tests run one at a time, and each leaves Decant installed.
package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func manifest(t testing.TB) string { return rig.Path(t, "dist/decant.yaml") }

// kubectl runs in Decant's namespace.
func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return rig.MustRun(t, "kubectl", append([]string{"-n", rig.InstallNamespace}, args...)...)
}

// awaitRollout returns once the new replicas serve both the webhooks and the aggregated API.
func awaitRollout(t testing.TB) {
	t.Helper()
	kubectl(t, "rollout", "status", "deployment/decant", "--timeout", "2m")
	kubectl(t, "wait", "--for", "condition=Available", "--timeout", "2m", "apiservice", "-l", "app.kubernetes.io/name=decant")
	rig.Connect(t).AwaitServers(t)
}

// awaitOldPodsGone returns once no replica is left draining. It works in a cleanup too.
func awaitOldPodsGone(t *testing.T) {
	t.Helper()
	rig.Eventually(t, func() error {
		var pods corev1.PodList
		err := rig.Connect(t).Client.List(context.WithoutCancel(t.Context()), &pods, client.InNamespace(rig.InstallNamespace))
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				err = fmt.Errorf("%s is still there", pod.Name)
			}
		}
		return err
	})
}

// withFlags adds flags to the server until the test ends.
func withFlags(t *testing.T, flags ...string) {
	t.Helper()
	var patch []map[string]string
	for _, flag := range flags {
		patch = append(patch, map[string]string{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": flag})
	}
	text, err := json.Marshal(patch)
	rig.Must(t, err)
	t.Cleanup(func() { applyManifest(t) })
	kubectl(t, "patch", "deployment/decant", "--type", "json", "-p", string(text))
	awaitRollout(t)
}

func applyManifest(t testing.TB) {
	t.Helper()
	rig.MustRun(t, "kubectl", "apply", "-f", manifest(t))
	awaitRollout(t)
}

// underLoad runs disturb while clients create DataVolumes, get upload tokens and
// spend them on the proxy. It fails if a single request does, and none is retried.
func underLoad(t *testing.T, disturb func()) {
	t.Helper()
	ns := rig.NewNamespace(t)
	ns.Create(rig.DataVolume("target", rig.Upload(), rig.Block))
	ns.AwaitAnnotation("target", "cdi.kubevirt.io/storage.pod.ready", "true")
	requests := map[string]func() error{
		"admission": func() error { return ns.TryCreate(rig.DataVolume("probe", rig.Blank()), client.DryRunAll) },
		"upload":    func() error { return ns.TryOffer("target") },
	}

	stop := make(chan struct{})
	var clients sync.WaitGroup
	for name, request := range requests {
		clients.Go(func() {
			var failures []error
			for sent := 1; ; sent++ {
				if err := request(); err != nil {
					failures = append(failures, fmt.Errorf("%s: %w", time.Now().Format(time.TimeOnly), err))
				}
				select {
				case <-time.After(50 * time.Millisecond):
					continue
				case <-stop:
				}
				t.Logf("%s: %d of %d requests failed", name, len(failures), sent)
				if len(failures) > 0 {
					t.Error(errors.Join(failures[:min(5, len(failures))]...))
				}
				return
			}
		})
	}
	func() {
		defer clients.Wait()
		defer close(stop)
		disturb()
	}()

	// The receiver is older than all that happened.
	disk := rig.Disk(1, rig.MiB)
	ns.Send("target", disk)
	ns.Succeeds("target")
	ns.Holds("target", disk)
}
