package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// profileOfNewClass makes a class that is the test's own, and returns its profile.
func profileOfNewClass(ns *rig.Namespace) (*storagev1.StorageClass, *cdiv1.StorageProfile) {
	class, profile := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}, Provisioner: rig.Driver}, &cdiv1.StorageProfile{}
	ns.CreateGlobal(class)
	ns.Await(class.Name, profile, func() error {
		if profile.Status.CloneStrategy == nil {
			return fmt.Errorf("the profile's status is %+v", profile.Status)
		}
		return rig.Says(string(*profile.Status.CloneStrategy), "snapshot")
	})
	return class, profile
}

func profileModes(claim *corev1.PersistentVolumeClaim) string {
	return fmt.Sprintf("%v %s %s", claim.Spec.AccessModes, *claim.Spec.VolumeMode, claim.Spec.Resources.Requests.Storage())
}

func TestProfileCompletesAWaitingDataVolume(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	class, profile := profileOfNewClass(ns)
	disk := rig.Disk(1, 2*rig.MiB)
	ns.Create(rig.DataVolume("v", rig.HTTP(rig.Publish(t, disk)), rig.Class(class.Name), func(dv *cdiv1.DataVolume) {
		dv.Spec.Storage.AccessModes, dv.Spec.Storage.VolumeMode = nil, nil
	}))
	ns.AwaitMessage("v", "ErrClaimNotValid", "spec.claimPropertySets", class.Name)

	ns.Update(profile, func() {
		metav1.SetMetaDataAnnotation(&profile.ObjectMeta, names.MinimumClaimSize, "96Mi")
		profile.Spec.ClaimPropertySets = []cdiv1.ClaimPropertySet{
			{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, VolumeMode: new(corev1.PersistentVolumeBlock)},
		}
	})
	ns.Succeeds("v")
	ns.Holds("v", disk)
	rig.Must(t, rig.Says(profileModes(ns.Claim("v")), "[ReadWriteOnce] Block 96Mi"))
}

func TestProfileGoesWithItsClass(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	class, profile := profileOfNewClass(ns)
	var config cdiv1.CDIConfig
	ns.Await("config", &config, func() error {
		return rig.Says(string(config.Status.FilesystemOverhead.StorageClass[class.Name]), "0.06")
	})
	ns.Delete(class)
	ns.AwaitGone(profile)
}

func TestProfileLabelAddsOverheadOnce(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	labelled, late := rig.Label(names.ApplyStorageProfile, "true"), rig.Class(rig.LateClass)
	ns.Create(
		rig.Claim("plain", late),
		rig.Claim("claim", late, labelled),
		rig.DataVolume("storage", rig.Blank(), late, labelled),
		rig.DataVolume("pvc", rig.Blank(), late, labelled, rig.Verbatim))
	for name, size := range map[string]string{"plain": "64Mi", "claim": "87Mi", "storage": "87Mi", "pvc": "87Mi"} {
		if got, want := profileModes(ns.Claim(name)), "[ReadWriteOnce] Filesystem "+size; got != want {
			t.Errorf("claim %s is %s, want %s", name, got, want)
		}
	}
}

func TestProfilesAndConfigAreReadableByAnyUser(t *testing.T) {
	t.Parallel()
	anyone := rig.NewNamespace(t).As("anyone").Client
	var config cdiv1.CDIConfig
	rig.Must(t, anyone.Get(t.Context(), client.ObjectKey{Name: "config"}, &config))
	if config.Status.FilesystemOverhead == nil || config.Status.DefaultPodResourceRequirements == nil {
		t.Errorf("the CDIConfig's status is %+v", config.Status)
	}
	rig.Must(t, anyone.Get(t.Context(), client.ObjectKey{Name: rig.DefaultClass}, &cdiv1.StorageProfile{}))
}
