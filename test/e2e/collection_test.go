package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

func ownedBy(apiVersion, kind, name string, uid types.UID) rig.Option {
	return func(dv *cdiv1.DataVolume) {
		dv.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid, Controller: new(true)}}
	}
}

// ofVirtualMachine names an owner of a kind that this cluster lacks, which Kubernetes therefore never collects.
var ofVirtualMachine = ownedBy("kubevirt.io/v1", "VirtualMachine", "vm", "0b5c8a52-3c8e-4f0b-9d55-0d6a3f1e7c11")

func TestSucceededDataVolumesAreCollectedAndTheirClaimsLiveOn(t *testing.T) {
	rig.Serial(t)
	ns, disk := rig.NewNamespace(t), rig.Disk(70, rig.MiB)
	source, owner := rig.HTTP(rig.Publish(t, disk)), rig.ConfigMap("owner", nil)
	ns.Create(owner)
	fullClaim(ns, disk)
	collected := []client.Object{
		rig.DataVolume("plain", source),
		rig.DataVolume("owned", source, ownedBy("v1", "ConfigMap", owner.Name, owner.UID)),
	}
	kept := []client.Object{
		rig.DataVolume("opted-out", source, rig.Annotate(names.DeleteAfterCompletion, "false")),
		rig.DataVolume("of-a-vm", source, ofVirtualMachine),
		rig.DataVolume("v", forbiddenSource(t), rig.Annotate(names.AllowClaimAdoption, "true")),
	}
	all := slices.Concat(collected, kept)
	ns.Create(all...)
	for _, dv := range all {
		ns.Succeeds(dv.GetName())
	}
	remain := func(volumes []client.Object) {
		t.Helper()
		rig.Consistently(t, 2*time.Second, func() error {
			for _, dv := range volumes {
				expect(t, dv.GetName()+" is being deleted", ns.DataVolume(dv.GetName()).DeletionTimestamp != nil, false)
			}
			return nil
		})
	}
	rig.Configure(t, func(cdi *cdiv1.CDI) { cdi.Spec.Config.DataVolumeTTLSeconds = new(int32(3600)) })
	remain(all)

	rig.Configure(t, func(cdi *cdiv1.CDI) { cdi.Spec.Config.DataVolumeTTLSeconds = new(int32(0)) })
	for _, dv := range collected {
		ns.AwaitGone(dv)
	}
	remain(kept)
	for _, dv := range collected {
		claim := ns.Claim(dv.GetName())
		expect(t, "claim "+claim.Name+" is being deleted", claim.DeletionTimestamp != nil, false)
		expect(t, "the owners of claim "+claim.Name, len(claim.OwnerReferences), len(dv.GetOwnerReferences()))
		ns.Holds(claim.Name, disk)
	}
	claim := ns.Claim("owned")
	ns.Delete(owner)
	ns.AwaitGone(claim)
	ns.NoLitter()
}
