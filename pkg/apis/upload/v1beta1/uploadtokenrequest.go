package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UploadTokenRequest asks for a token that lets its bearer upload to one volume.
// It can only be created: the answer carries the token, and nothing is stored.
// +kubebuilder:object:root=true
type UploadTokenRequest struct {
	metav1.TypeMeta `json:",inline"`
	// The namespace is the volume's. The name has no meaning.
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The volume to open.
	Spec UploadTokenRequestSpec `json:"spec"`
	// The answer.
	Status UploadTokenRequestStatus `json:"status,omitempty"`
}

// UploadTokenRequestSpec names the volume to open.
type UploadTokenRequestSpec struct {
	// The name of a DataVolume or a PersistentVolumeClaim. The token is worthless
	// for a later volume of the same name.
	PvcName string `json:"pvcName"`
}

// UploadTokenRequestStatus carries the token.
type UploadTokenRequestStatus struct {
	// The token, to send to the upload proxy as "Authorization: Bearer TOKEN".
	Token string `json:"token,omitempty"`
}

// UploadTokenRequestList is a list of UploadTokenRequest objects.
// +kubebuilder:object:root=true
type UploadTokenRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []UploadTokenRequest `json:"items"`
}
