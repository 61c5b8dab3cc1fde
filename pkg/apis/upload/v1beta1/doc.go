// Package v1beta1 holds the upload.cdi.kubevirt.io API, from which virtctl gets
// its upload tokens.
//
// +kubebuilder:object:generate=true
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=io.kubevirt.cdi.upload.v1beta1
// +groupName=upload.cdi.kubevirt.io
package v1beta1
