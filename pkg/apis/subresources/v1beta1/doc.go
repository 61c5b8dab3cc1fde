// Package v1beta1 holds the subresources.cdi.kubevirt.io API. Its requests are
// posted to a named volume, so that RBAC can limit them by resourceNames.
//
// +kubebuilder:object:generate=true
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=io.kubevirt.cdi.subresources.v1beta1
// +groupName=subresources.cdi.kubevirt.io
package v1beta1
