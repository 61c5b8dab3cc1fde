package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Parent stands in, within this group, for the DataVolume, claim or snapshot that
// a subresource belongs to. It cannot be read or written.
// +kubebuilder:object:root=true
type Parent struct {
	metav1.TypeMeta `json:",inline"`
}
