package install

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/certs"
	"github.com/decant-project/decant/internal/keeper"
	"github.com/decant-project/decant/internal/testing/long"
	"github.com/decant-project/decant/test/internal/rig"
)

// waitingClone is a clone across namespaces whose source is yet to come. The
// function that it returns makes the source, and checks that the clone runs.
func waitingClone(t *testing.T) (finish func()) {
	source, target := rig.NewNamespace(t), rig.NewNamespace(t)
	target.Create(rig.DataVolume("clone", rig.CloneOf(source.Name, "late"), rig.Block, rig.Annotate("cdi.kubevirt.io/cloneType", "copy")))
	return func() {
		disk := rig.Disk(2, 2*rig.MiB)
		source.Import("late", disk, rig.Block)
		target.Succeeds("clone")
		target.Holds("clone", disk)
	}
}

func installNamespace(t *testing.T) *rig.Namespace {
	return &rig.Namespace{Cluster: rig.Connect(t), T: t, Name: rig.InstallNamespace}
}

func TestDeletedOrCorruptKeysHealAndSaySo(t *testing.T) {
	finish := waitingClone(t)
	announced := func(about string) {
		rig.Eventually(t, func() error {
			var secret corev1.Secret
			if err := installNamespace(t).TryGet(keeper.SecretName, &secret); err != nil {
				return err
			}
			return rig.Says(kubectl(t, "get", "events", "--field-selector", "reason=KeysRestored,involvedObject.uid="+string(secret.UID)), about)
		})
	}
	underLoad(t, func() {
		kubectl(t, "delete", "secret", keeper.SecretName)
		announced("deleted")
		kubectl(t, "patch", "secret", keeper.SecretName, "-p", `{"stringData": {"token-key": "oops"}}`)
		announced("corrupt")
	})
	finish()
}

func TestKeysRotateUnderLoad(t *testing.T) {
	long.Only(t)
	// Cleanups run last first: the default lifetimes return, and then the short-lived keys are left behind.
	t.Cleanup(func() { awaitSigners(t, 1, time.Hour) })
	var finish func()
	underLoad(t, func() {
		withFlags(t, "--ca-lifetime=60s", "--token-key-lifetime=30s", "--cert-lifetime=6s")
		awaitOldPodsGone(t)
		finish = waitingClone(t)
		awaitSigners(t, 4, 0)
	})
	finish()
	if restarts := kubectl(t, "get", "pods", "-o", "jsonpath={..restartCount}"); strings.Trim(restarts, "0 ") != "" {
		t.Errorf("the replicas restarted: %s", restarts)
	}
}

// awaitSigners returns once each ring has been seen with that many signers, each good for at least that long.
func awaitSigners(t *testing.T, count int, goodFor time.Duration) {
	seen := map[string]map[string]bool{"serving-ca": {}, "worker-ca": {}, "token-key": {}}
	rig.Within(t, 3*time.Minute, func() (unmet error) {
		var secret corev1.Secret
		installNamespace(t).Get(keeper.SecretName, &secret)
		for name, signers := range seen {
			ring, err := certs.DecodeRing(secret.Data[name])
			rig.Must(t, err)
			if time.Until(ring.Signer.Certificate.NotAfter) > goodFor {
				signers[ring.Signer.ID()] = true
			}
			if len(signers) < count {
				unmet = fmt.Errorf("%s has had %d signers", name, len(signers))
			}
		}
		return unmet
	})
}
