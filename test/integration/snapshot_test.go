package integration

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
