package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ObjectTransfer moves a claim or a DataVolume to another namespace or name. The
// PersistentVolume is kept and no data is copied. Whoever may create one may
// move any volume in the cluster.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=ot;ots
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
type ObjectTransfer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to move, and where. It cannot be changed.
	Spec ObjectTransferSpec `json:"spec"`
	// How far the move has come.
	Status ObjectTransferStatus `json:"status,omitempty,omitzero"`
}

// ObjectTransferSpec describes a move.
type ObjectTransferSpec struct {
	// The object to move. The transfer waits for it to exist.
	Source TransferSource `json:"source"`
	// Its new place. Give a namespace, a name or both.
	Target TransferTarget `json:"target"`
	// The transfer that this one is a part of, if any.
	ParentName *string `json:"parentName,omitempty"`
}

// TransferSource names the object to move.
type TransferSource struct {
	// Ignored.
	APIVersion string `json:"apiVersion,omitempty"`
	// DataVolume or PersistentVolumeClaim.
	Kind string `json:"kind"`
	// The object's namespace.
	Namespace string `json:"namespace"`
	// The object's name.
	Name string `json:"name"`
	// Annotations that the object must have, with these values, before it is moved.
	RequiredAnnotations map[string]string `json:"requiredAnnotations,omitempty"`
}

// TransferTarget names the place to move an object to.
type TransferTarget struct {
	// The new namespace. The default is the source's.
	Namespace *string `json:"namespace,omitempty"`
	// The new name. The default is the source's.
	Name *string `json:"name,omitempty"`
}

// ObjectTransferStatus is the state of a move.
type ObjectTransferStatus struct {
	// Decant's working notes. They are cleared when the move is complete.
	Data map[string]string `json:"data,omitempty"`
	// Pending, Running, Complete, or Error, which is retried.
	Phase ObjectTransferPhase `json:"phase,omitempty"`
	// Complete. Its message says what the move is waiting for.
	Conditions []ObjectTransferCondition `json:"conditions,omitempty"`
}

// ObjectTransferPhase is the stage that a move has reached.
type ObjectTransferPhase string

// The phases of a move.
const (
	ObjectTransferEmpty    ObjectTransferPhase = ""
	ObjectTransferPending  ObjectTransferPhase = "Pending"
	ObjectTransferRunning  ObjectTransferPhase = "Running"
	ObjectTransferComplete ObjectTransferPhase = "Complete"
	ObjectTransferError    ObjectTransferPhase = "Error"
)

// ObjectTransferConditionType names a condition of an ObjectTransfer.
type ObjectTransferConditionType string

// ObjectTransferConditionComplete is True once the object is in its new place.
const ObjectTransferConditionComplete ObjectTransferConditionType = "Complete"

// ObjectTransferCondition is one aspect of an ObjectTransfer's state.
type ObjectTransferCondition struct {
	// Complete.
	Type ObjectTransferConditionType `json:"type"`
	// True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`
	// When the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
	// When the status, reason or message last changed.
	LastHeartbeatTime metav1.Time `json:"lastHeartbeatTime,omitempty,omitzero"`
	// The cause, for programs.
	Reason string `json:"reason,omitempty"`
	// The cause, for people.
	Message string `json:"message,omitempty"`
}

// ObjectTransferList is a list of ObjectTransfer objects.
// +kubebuilder:object:root=true
type ObjectTransferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ObjectTransfer `json:"items"`
}
