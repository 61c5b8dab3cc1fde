package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

func TestDataSourceFollowsItsImport(t *testing.T) {
	t.Parallel()
	const preference = "instancetype.kubevirt.io/default-preference"
	ns := rig.NewNamespace(t)
	source := &cdiv1.DataSource{
		ObjectMeta: metav1.ObjectMeta{Name: "golden"},
		Spec:       cdiv1.DataSourceSpec{Source: cdiv1.DataSourceSource{PVC: rig.CloneOf(ns.Name, "image").PVC}},
	}
	awaitReason := func(reason string) {
		t.Helper()
		ns.Await("golden", source, func() error {
			if conditions := source.Status.Conditions; len(conditions) != 1 || conditions[0].Reason != reason {
				return fmt.Errorf("the conditions are %+v, want the reason %s", conditions, reason)
			}
			return nil
		})
	}
	ns.Create(source)
	awaitReason("NotFound")

	file := &rig.File{Data: rig.Disk(1, 2*rig.MiB), HoldAt: rig.MiB}
	image := rig.DataVolume("image", rig.HTTP(file.Publish(t)), rig.Label(preference, "fedora"))
	ns.Create(image)
	awaitReason(string(cdiv1.ImportInProgress))
	file.Release()
	awaitReason("Ready")
	if source.Status.Source.PVC == nil || source.Labels[preference] != "fedora" {
		t.Errorf("a ready DataSource has the source %+v and the labels %v", source.Status.Source, source.Labels)
	}
}
