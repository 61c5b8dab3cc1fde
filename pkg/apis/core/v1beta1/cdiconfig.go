package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CDIConfig shows the settings in effect to every user. There is one, named
// "config". Change settings in spec.config of the CDI resource.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type CDIConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// A copy of the CDI resource's spec.config, for as long as that resource has
	// the annotation cdi.kubevirt.io/configAuthority.
	Spec CDIConfigSpec `json:"spec"`
	// The settings with their defaults filled in.
	Status CDIConfigStatus `json:"status,omitempty,omitzero"`
}

// CDIConfigSpec holds the cluster-wide settings.
type CDIConfigSpec struct {
	// The address at which clients reach the upload proxy. The default is the
	// host of an Ingress that leads to it.
	UploadProxyURLOverride *string `json:"uploadProxyURLOverride,omitempty"`
	// The HTTP proxy through which imports are downloaded.
	ImportProxy *ImportProxy `json:"importProxy,omitempty"`
	// The StorageClass of the temporary volume for an image that cannot be
	// converted in one pass. The default is the target's class.
	ScratchSpaceStorageClass *string `json:"scratchSpaceStorageClass,omitempty"`
	// The resources of worker pods. The defaults are requests of 100m CPU and 60M
	// of memory, and limits of 750m and 600M; each is replaced separately.
	PodResourceRequirements *corev1.ResourceRequirements `json:"podResourceRequirements,omitempty"`
	// HonorWaitForFirstConsumer lets a volume wait for its first pod on late-binding
	// storage. DataVolumeClaimAdoption lets a DataVolume take over a claim of its
	// name. Other gates have no effect.
	FeatureGates []string `json:"featureGates,omitempty"`
	// How much larger than its disk a Filesystem claim is made.
	FilesystemOverhead *FilesystemOverhead `json:"filesystemOverhead,omitempty"`
	// Whether to reserve every block of a disk whose DataVolume does not say.
	Preallocation *bool `json:"preallocation,omitempty"`
	// Registries, as host or host:port, that may be reached without verified TLS.
	InsecureRegistries []string `json:"insecureRegistries,omitempty"`
	// If 0 or more, a DataVolume is deleted this long after it succeeds, and its
	// claim is kept. By default none is.
	DataVolumeTTLSeconds *int32 `json:"dataVolumeTTLSeconds,omitempty"`
	// The TLS versions and ciphers to accept. The default is Intermediate.
	TLSSecurityProfile *TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
	// The pull secrets of worker pods, looked up in each pod's namespace.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// Accepted, and without effect.
	LogVerbosity *int32 `json:"logVerbosity,omitempty"`
	// Whether claims labelled cdi.kubevirt.io/applyStorageProfile are completed
	// when they are created. The default is Enabled.
	// +kubebuilder:validation:Enum=Enabled;Disabled
	WebhookPvcRendering WebhookPvcRenderingPolicy `json:"webhookPvcRendering,omitempty"`
}

// WebhookPvcRenderingPolicy switches the completion of labelled claims.
type WebhookPvcRenderingPolicy string

// The settings of webhookPvcRendering.
const (
	WebhookPvcRenderingEnabled  WebhookPvcRenderingPolicy = "Enabled"
	WebhookPvcRenderingDisabled WebhookPvcRenderingPolicy = "Disabled"
)

// CDIConfigStatus holds the settings in effect.
type CDIConfigStatus struct {
	// Where clients reach the upload proxy: the override, else an Ingress's host.
	UploadProxyURL *string `json:"uploadProxyURL,omitempty"`
	// Never set: Decant does not read an Ingress's TLS Secret.
	UploadProxyCA *string `json:"uploadProxyCA,omitempty"`
	// The HTTP proxy through which imports are downloaded.
	ImportProxy *ImportProxy `json:"importProxy,omitempty"`
	// The StorageClass of temporary volumes, if one is set and exists.
	ScratchSpaceStorageClass string `json:"scratchSpaceStorageClass,omitempty"`
	// The resources of worker pods.
	DefaultPodResourceRequirements *corev1.ResourceRequirements `json:"defaultPodResourceRequirements,omitempty"`
	// The filesystem overhead, with an entry for every StorageClass.
	FilesystemOverhead *FilesystemOverhead `json:"filesystemOverhead,omitempty"`
	// Whether every block of a disk is reserved by default.
	Preallocation bool `json:"preallocation,omitempty"`
	// The pull secrets of worker pods.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// Percent is a fraction from "0" to "1" with at most three decimals.
// +kubebuilder:validation:Pattern=`^(0(\.\d{1,3})?|1)$`
type Percent string

// FilesystemOverhead is the room that a filesystem needs for itself, as a fraction of the disk's size.
type FilesystemOverhead struct {
	// The fraction for classes with no entry of their own. The default is "0.06".
	Global Percent `json:"global,omitempty"`
	// The fraction for each StorageClass named.
	StorageClass map[string]Percent `json:"storageClass,omitempty"`
}

// ImportProxy describes an HTTP proxy.
type ImportProxy struct {
	// The proxy's URL for http sources.
	HTTPProxy *string `json:"HTTPProxy,omitempty"`
	// The proxy's URL for https sources.
	HTTPSProxy *string `json:"HTTPSProxy,omitempty"`
	// Hosts, domains and CIDR ranges to reach directly, separated by commas.
	NoProxy *string `json:"noProxy,omitempty"`
	// A ConfigMap in Decant's own namespace with PEM certificates that imports also trust.
	TrustedCAProxy *string `json:"trustedCAProxy,omitempty"`
}

// CDIConfigList is a list of CDIConfig objects.
// +kubebuilder:object:root=true
type CDIConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []CDIConfig `json:"items"`
}
