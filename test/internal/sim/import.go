package sim

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

// Import returns a DataVolume to create. Nothing fetches its URL, which becomes its volume's content.
func Import(namespace, name, class, url string) *cdiv1.DataVolume {
	size := corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(DiskSize, resource.BinarySI)}
	return &cdiv1.DataVolume{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{}},
		Spec: cdiv1.DataVolumeSpec{
			Source: &cdiv1.DataVolumeSource{HTTP: &cdiv1.DataVolumeSourceHTTP{URL: url}},
			Storage: &cdiv1.StorageSpec{
				StorageClassName: &class, VolumeMode: new(corev1.PersistentVolumeFilesystem),
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: size},
			},
		},
	}
}
