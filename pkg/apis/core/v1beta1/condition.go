package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionState is all of a condition but its type.
type ConditionState struct {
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

// Set changes the state, and moves only those times that the change calls for.
func (c *ConditionState) Set(status corev1.ConditionStatus, reason, message string, now metav1.Time) {
	if c.Status == status && c.Reason == reason && c.Message == message {
		return
	}
	if c.Status != status {
		c.LastTransitionTime = now
	}
	c.Status, c.Reason, c.Message, c.LastHeartbeatTime = status, reason, message, now
}
