// Package v1beta1 holds the kinds of the cdi.kubevirt.io API that Decant
// serves. They are the same on the wire as CDI's, and the CRDs are generated
// from them.
//
// +kubebuilder:object:generate=true
// +groupName=cdi.kubevirt.io
package v1beta1
