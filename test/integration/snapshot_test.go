package integration

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/sim"
)

// snapshotAPIAppears clones before and after the snapshot CRDs are installed under a running controller.
func snapshotAPIAppears(c cluster) {
	c.AddNode(c, "node", 100)
	c.startController()
	source, _ := c.golden()
	strategyOf := func(dv *cdiv1.DataVolume, want cdiv1.CDICloneStrategy) {
		c.Helper()
		c.succeeds(dv, image)
		if got := dv.Annotations[names.CloneType]; got != string(want) {
			c.Errorf("cloned by %q, want %q", got, want)
		}
	}
	before, insisting := c.cloneOf(source, ""), c.cloneOf(source, cdiv1.CloneStrategySnapshot)
	c.create(before, insisting)
	strategyOf(before, cdiv1.CloneStrategyHostAssisted)
	c.says(insisting, "snapshot")

	c.AddSnapshots(c)
	strategyOf(insisting, cdiv1.CloneStrategySnapshot)
	profile := &cdiv1.StorageProfile{ObjectMeta: metav1.ObjectMeta{Name: sim.SharedClass}}
	c.await(profile, func() bool { return profile.Status.SnapshotClass != nil })
	after := c.cloneOf(source, "")
	c.create(after)
	strategyOf(after, cdiv1.CloneStrategySnapshot)
	c.noLitter(source.Namespace, before.Namespace, insisting.Namespace, after.Namespace)
}

// spareVolumeIsNoClone offers the binder, which ignores a claim's data source,
// an empty volume that suits the staging claim and is too small for the user's.
func spareVolumeIsNoClone(c cluster) {
	c.AddNode(c, "node", 100)
	c.startController()
	source, golden := c.golden()
	spare := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "spare"}, Spec: *golden.Spec.DeepCopy()}
	spare.Spec.ClaimRef, spare.Spec.CSI.VolumeHandle = nil, spare.Name
	c.create(spare)
	c.Cleanup(func() { c.must(client.IgnoreNotFound(c.Client.Delete(ctx, spare))) })
	c.await(spare, func() bool { return spare.Status.Phase == corev1.VolumeAvailable })
	clone := c.cloneOf(source, "")
	c.create(clone)
	c.succeeds(clone, image)
}
