package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types in this file steer CDI's operator. Decant has no operator, and keeps
// them so that existing manifests apply and lose nothing.

// ComponentConfig places and scales CDI's Deployments.
type ComponentConfig struct {
	NodePlacement `json:",inline"`
	// The replicas of CDI's controller.
	DeploymentReplicas *int32 `json:"deploymentReplicas,omitempty"`
	// The replicas of CDI's API server.
	APIServerReplicas *int32 `json:"apiServerReplicas,omitempty"`
	// The replicas of CDI's upload proxy.
	UploadProxyReplicas *int32 `json:"uploadProxyReplicas,omitempty"`
}

// CDIPriorityClass names the PriorityClass of CDI's Deployments.
type CDIPriorityClass string

// CDICertConfig sets the lifetimes of CDI's certificates.
type CDICertConfig struct {
	// For certificate authorities.
	CA *CertConfig `json:"ca,omitempty"`
	// For servers.
	Server *CertConfig `json:"server,omitempty"`
	// For clients.
	Client *CertConfig `json:"client,omitempty"`
}

// CertConfig is the lifetime of one kind of certificate.
type CertConfig struct {
	// How long it is valid, such as "48h".
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|(\d{1,6}(\.\d+)?(ns|us|ms|s|m|h)){1,6})$`
	Duration *metav1.Duration `json:"duration,omitempty"`
	// How long before its end it is replaced.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|(\d{1,6}(\.\d+)?(ns|us|ms|s|m|h)){1,6})$`
	RenewBefore *metav1.Duration `json:"renewBefore,omitempty"`
}

// CustomizeComponents alters what CDI's operator creates.
type CustomizeComponents struct {
	// Patches to those objects.
	// +listType=atomic
	Patches []CustomizeComponentsPatch `json:"patches,omitempty"`
	// Command-line flags for those programs.
	Flags *Flags `json:"flags,omitempty"`
}

// Flags holds command-line flags for each of CDI's programs.
type Flags struct {
	// For the API server.
	API map[string]string `json:"api,omitempty"`
	// For the controller.
	Controller map[string]string `json:"controller,omitempty"`
	// For the upload proxy.
	UploadProxy map[string]string `json:"uploadProxy,omitempty"`
}

// CustomizeComponentsPatch is a patch to one object.
type CustomizeComponentsPatch struct {
	// The object's name.
	ResourceName string `json:"resourceName"`
	// The object's kind.
	ResourceType string `json:"resourceType"`
	// The patch's text.
	Patch string `json:"patch"`
	// json, merge or strategic.
	Type PatchType `json:"type"`
}

// PatchType is the format of a patch.
type PatchType string
