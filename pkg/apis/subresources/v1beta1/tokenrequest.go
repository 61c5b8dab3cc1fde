package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UploadTokenRequest is posted to datavolumes/NAME/upload-token. The answer
// carries a token that lets its bearer upload to that volume. Nothing is stored.
// +kubebuilder:object:root=true
type UploadTokenRequest struct {
	metav1.TypeMeta `json:",inline"`
	// May be left out: the request's path names the volume.
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The answer.
	Status TokenStatus `json:"status,omitempty,omitzero"`
}

// CloneTokenRequest is posted to persistentvolumeclaims/NAME/clone-token or
// volumesnapshots/NAME/clone-token. The answer carries a token with which one
// other namespace may clone that very object for a time. Nothing is stored.
// +kubebuilder:object:root=true
type CloneTokenRequest struct {
	metav1.TypeMeta `json:",inline"`
	// May be left out: the request's path names the source.
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Who may clone, and for how long.
	Spec CloneTokenRequestSpec `json:"spec"`
	// The answer. A DataVolume presents the token in its annotation cdi.kubevirt.io/clone-token.
	Status TokenStatus `json:"status,omitempty,omitzero"`
}

// CloneTokenRequestSpec says who may clone, and for how long.
type CloneTokenRequestSpec struct {
	// The namespace whose DataVolumes may clone the source.
	TargetNamespace string `json:"targetNamespace"`
	// For how many seconds from now such a clone may begin. The default is one hour.
	ExpirationSeconds *int64 `json:"expirationSeconds,omitempty"`
}

// TokenStatus carries a token.
type TokenStatus struct {
	// The token. Treat it as a password.
	Token string `json:"token,omitempty"`
	// When the token stops working.
	ExpirationTimestamp metav1.Time `json:"expirationTimestamp,omitempty,omitzero"`
}
