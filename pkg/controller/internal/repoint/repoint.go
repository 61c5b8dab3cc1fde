// Package repoint moves a PersistentVolume from one claim to another.
package repoint

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// To returns a copy of volume that is reserved for claim. The claim must exist:
// it is named by UID, so that no other claim can take the volume on the way.
//
// It refuses a claim that is going away or that names another volume, because
// Kubernetes would then release this one and reclaim it. Write the copy with an
// optimistic lock, so that what the caller saw of the volume still holds.
func To(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	switch {
	case claim.UID == "" || claim.DeletionTimestamp != nil:
		return nil, fmt.Errorf("claim %s/%s does not exist or is being deleted", claim.Namespace, claim.Name)
	case claim.Spec.VolumeName != "" && claim.Spec.VolumeName != volume.Name:
		return nil, fmt.Errorf("claim %s/%s names volume %s, not %s", claim.Namespace, claim.Name, claim.Spec.VolumeName, volume.Name)
	case volume.DeletionTimestamp != nil:
		return nil, fmt.Errorf("volume %s is being deleted", volume.Name)
	}
	moved := volume.DeepCopy()
	moved.Spec.ClaimRef = &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim",
		Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
	}
	return moved, nil
}

// PointsAt reports whether volume is reserved for this very claim. Either may be nil.
func PointsAt(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return volume != nil && claim != nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
}
