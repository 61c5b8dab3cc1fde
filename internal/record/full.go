package record

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

const (
	succeeded = "Succeeded"
	group     = "cdi.kubevirt.io"
)

// Staged reports whether the claim's dataSourceRef keeps it unbound until Decant hands it a volume.
func Staged(claim *corev1.PersistentVolumeClaim) bool {
	ref := claim.Spec.DataSourceRef
	return ref != nil && ref.APIGroup != nil && *ref.APIGroup == group
}

// Full reports whether the claim is marked as holding its data, so that nothing
// may write to it. Marks on a staged claim that has no volume yet were copied
// from elsewhere, and do not count.
func Full(claim *corev1.PersistentVolumeClaim) bool {
	if Staged(claim) && claim.Spec.VolumeName == "" {
		return false
	}
	return claim.Annotations[names.PodPhase] == succeeded ||
		claim.Annotations[names.ClonePhase] == succeeded ||
		metav1.HasAnnotation(claim.ObjectMeta, names.CloneOf) ||
		metav1.HasAnnotation(claim.ObjectMeta, names.PopulatedFor) ||
		metav1.HasAnnotation(claim.ObjectMeta, names.Adopted)
}

// Unfinished reports whether Decant has begun on the claim and not filled it.
func Unfinished(claim *corev1.PersistentVolumeClaim) bool {
	stored, begun := Of(claim)
	return begun && stored.Phase != succeeded && !Full(claim)
}

// TakesUploads reports whether the claim itself asks for an upload, by annotation or through a populator.
func TakesUploads(claim *corev1.PersistentVolumeClaim) bool {
	ref := claim.Spec.DataSourceRef
	return metav1.HasAnnotation(claim.ObjectMeta, names.UploadTarget) || ref != nil && ref.Kind == cdiv1.VolumeUploadSourceRef
}
