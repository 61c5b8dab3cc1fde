package e2e

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// The rules have their tables in pkg/webhook. These cases show that the shipped
// registrations lead to them, and that the server's own rights suffice.

func admissionRefuses(t *testing.T, err error, is func(error) bool, parts ...string) {
	t.Helper()
	if !is(err) {
		t.Fatalf("got %v, want a refusal about %q", err, parts)
	}
	rig.Must(t, rig.Says(err.Error(), parts...))
}

func admissionPatch(text string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(text))
}

func TestAdmissionTellsEveryProblemOfADataVolume(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	ns.Create(rig.Claim("taken", rig.Class(rig.LateClass)))
	err := ns.TryCreate(rig.DataVolume("taken", rig.HTTP("ftp://example.com/disk.img"), rig.Size("500m")))
	admissionRefuses(t, err, apierrors.IsInvalid, "spec.source.http.url", "did you mean 500Mi?", "already exists")

	rig.Must(t, ns.TryCreate(rig.DataVolume("dry", rig.CloneOf(ns.Name, "taken")), client.DryRunAll))
	if err := ns.TryGet("dry", &cdiv1.DataVolume{}); !apierrors.IsNotFound(err) {
		t.Errorf("after a dry run: %v", err)
	}
}

func TestAdmissionKeepsSpecAndGrant(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	volume := rig.DataVolume("v", rig.CloneOf(ns.Name, "absent"))
	ns.Create(volume)
	grant := volume.Annotations[names.Grant]

	admissionRefuses(t, ns.Client.Patch(t.Context(), volume, admissionPatch(`{"spec": {"preallocation": true}}`)), apierrors.IsInvalid, "immutable")
	for _, annotations := range []string{`null`, `{"` + names.Grant + `": "forged"}`} {
		volume.Annotations = nil
		rig.Must(t, ns.Client.Patch(t.Context(), volume, admissionPatch(`{"metadata": {"annotations": `+annotations+`}}`)))
		if got := volume.Annotations[names.Grant]; got == "" || got != grant {
			t.Errorf("after setting the annotations to %s, the grant is %q", annotations, got)
		}
	}
}

func TestAdmissionOfTheOtherKinds(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	named := metav1.ObjectMeta{Name: ns.Name}
	admissionRefuses(t, ns.TryCreate(&cdiv1.VolumeImportSource{ObjectMeta: named}), apierrors.IsInvalid, "spec.source")
	admissionRefuses(t, ns.TryCreate(&cdiv1.VolumeUploadSource{ObjectMeta: named, Spec: cdiv1.VolumeUploadSourceSpec{ContentType: "iso"}}),
		apierrors.IsInvalid, "spec.contentType")

	ns.Create(rig.Claim("taken", rig.Class(rig.LateClass)))
	transfer := &cdiv1.ObjectTransfer{ObjectMeta: named, Spec: cdiv1.ObjectTransferSpec{
		Source: cdiv1.TransferSource{Kind: "PersistentVolumeClaim", Namespace: ns.Name, Name: "a"},
		Target: cdiv1.TransferTarget{Name: new("taken")},
	}}
	admissionRefuses(t, ns.Client.Create(t.Context(), transfer, client.DryRunAll), apierrors.IsBadRequest, "already exists")
}

func TestAdmissionBlocksUninstall(t *testing.T) {
	rig.Configure(t, func(cdi *cdiv1.CDI) {
		cdi.Spec.UninstallStrategy = new(cdiv1.CDIUninstallStrategyBlockUninstallIfWorkloadsExist)
	})
	ns := rig.NewNamespace(t)
	ns.Create(rig.DataVolume("v", rig.Blank(), rig.Class(rig.LateClass)))
	err := ns.Client.Delete(t.Context(), &cdiv1.CDI{ObjectMeta: metav1.ObjectMeta{Name: "cdi"}}, client.DryRunAll)
	admissionRefuses(t, err, apierrors.IsBadRequest, "there are still DataVolumes")
}
