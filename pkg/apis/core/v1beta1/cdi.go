package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CDI holds the settings of the installation. Decant creates one named "cdi" if
// there is none, and applies changes with no restart.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cdi;cdis
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
type CDI struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The settings.
	Spec CDISpec `json:"spec"`
	// Whether Decant is running, and its version.
	Status CDIStatus `json:"status,omitempty,omitzero"`
}

// CDISpec holds the settings of the installation.
type CDISpec struct {
	// When the kubelet pulls the image of worker pods.
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// What deleting this resource does. BlockUninstallIfWorkloadsExist refuses it
	// while there are DataVolumes. RemoveWorkloads deletes the worker pods. Neither
	// deletes a volume.
	// +kubebuilder:validation:Enum=RemoveWorkloads;BlockUninstallIfWorkloadsExist
	UninstallStrategy *CDIUninstallStrategy `json:"uninstallStrategy,omitempty"`
	// Accepted, and without effect: the Deployment places and scales the server.
	Infra ComponentConfig `json:"infra,omitempty,omitzero"`
	// Where worker pods may run.
	Workloads NodePlacement `json:"workload,omitempty,omitzero"`
	// Accepted, and without effect: there is no operator whose output needs patching.
	CustomizeComponents CustomizeComponents `json:"customizeComponents,omitempty,omitzero"`
	// The clone strategy for every class, in place of each StorageProfile's.
	// +kubebuilder:validation:Enum=copy;snapshot;csi-clone
	CloneStrategyOverride *CDICloneStrategy `json:"cloneStrategyOverride,omitempty"`
	// The settings that are copied to the CDIConfig.
	Config *CDIConfigSpec `json:"config,omitempty"`
	// Accepted, and without effect: the server's flags set the lifetimes of certificates.
	CertConfig *CDICertConfig `json:"certConfig,omitempty"`
	// Accepted, and without effect: the Deployment sets the server's priority.
	PriorityClass *CDIPriorityClass `json:"priorityClass,omitempty"`
}

// NodePlacement limits the nodes on which pods run.
type NodePlacement struct {
	// Labels that a node must have.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity rules, as in a pod's spec.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Taints to tolerate, as in a pod's spec.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// CDIUninstallStrategy says what deleting the CDI resource does.
type CDIUninstallStrategy string

// The uninstall strategies.
const (
	CDIUninstallStrategyRemoveWorkloads                CDIUninstallStrategy = "RemoveWorkloads"
	CDIUninstallStrategyBlockUninstallIfWorkloadsExist CDIUninstallStrategy = "BlockUninstallIfWorkloadsExist"
)

// CDIStatus is the state of the installation.
type CDIStatus struct {
	// Deployed once Decant runs. Error on a resource that is ignored because an older one exists.
	Phase CDIPhase `json:"phase,omitempty"`
	// Available, Progressing and Degraded.
	Conditions []CDICondition `json:"conditions,omitempty"`
	// Decant's version.
	OperatorVersion string `json:"operatorVersion,omitempty"`
	// Decant's version.
	TargetVersion string `json:"targetVersion,omitempty"`
	// Decant's version.
	ObservedVersion string `json:"observedVersion,omitempty"`
}

// CDIPhase is the stage that the installation has reached.
type CDIPhase string

// The phases that Decant reports.
const (
	CDIPhaseDeployed CDIPhase = "Deployed"
	CDIPhaseError    CDIPhase = "Error"
)

// CDICondition is one aspect of the installation's state.
type CDICondition struct {
	// Available, Progressing or Degraded.
	Type           CDIConditionType `json:"type"`
	ConditionState `json:",inline"`
}

// CDIConditionType names a condition of the CDI resource.
type CDIConditionType string

// The CDI resource always has these three conditions.
const (
	// CDIAvailable is True once the reconcilers run with this resource's settings.
	CDIAvailable CDIConditionType = "Available"
	// CDIProgressing is always False: there is no operator to roll anything out.
	CDIProgressing CDIConditionType = "Progressing"
	// CDIDegraded is True while a setting is ignored because it cannot be understood.
	CDIDegraded CDIConditionType = "Degraded"
)

// CDIList is a list of CDI objects.
// +kubebuilder:object:root=true
type CDIList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []CDI `json:"items"`
}
