package rig

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

// Option changes a DataVolume under construction. Any func(*cdiv1.DataVolume) is one.
type Option = func(*cdiv1.DataVolume)

// DataVolume returns a DataVolume to create: through spec.storage, 64Mi,
// ReadWriteOnce and Filesystem on DefaultClass, unless options say otherwise.
func DataVolume(name string, source *cdiv1.DataVolumeSource, options ...Option) *cdiv1.DataVolume {
	dv := &cdiv1.DataVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: cdiv1.DataVolumeSpec{Source: source, Storage: &cdiv1.StorageSpec{
			StorageClassName: new(DefaultClass),
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			VolumeMode:       new(corev1.PersistentVolumeFilesystem),
		}},
	}
	Size("64Mi")(dv)
	for _, option := range options {
		option(dv)
	}
	return dv
}

// Claim returns a plain claim to create, from the same defaults and options as DataVolume.
func Claim(name string, options ...Option) *corev1.PersistentVolumeClaim {
	dv := DataVolume(name, nil, options...)
	Verbatim(dv)
	return &corev1.PersistentVolumeClaim{ObjectMeta: dv.ObjectMeta, Spec: *dv.Spec.PVC}
}

// HTTP is the source that imports a URL.
func HTTP(url string) *cdiv1.DataVolumeSource {
	return &cdiv1.DataVolumeSource{HTTP: &cdiv1.DataVolumeSourceHTTP{URL: url}}
}

// Blank is the source of an empty disk.
func Blank() *cdiv1.DataVolumeSource {
	return &cdiv1.DataVolumeSource{Blank: &cdiv1.DataVolumeBlankImage{}}
}

// Upload is the source that waits for an upload.
func Upload() *cdiv1.DataVolumeSource {
	return &cdiv1.DataVolumeSource{Upload: &cdiv1.DataVolumeSourceUpload{}}
}

// CloneOf is the source that clones a claim.
func CloneOf(namespace, name string) *cdiv1.DataVolumeSource {
	return &cdiv1.DataVolumeSource{PVC: &cdiv1.DataVolumeSourcePVC{Namespace: namespace, Name: name}}
}

// RestoreOf is the source that clones a VolumeSnapshot.
func RestoreOf(namespace, name string) *cdiv1.DataVolumeSource {
	return &cdiv1.DataVolumeSource{Snapshot: &cdiv1.DataVolumeSourceSnapshot{Namespace: namespace, Name: name}}
}

// Size sets the size, or leaves it out if it is empty.
func Size(size string) Option {
	return func(dv *cdiv1.DataVolume) {
		dv.Spec.Storage.Resources.Requests = nil
		if size != "" {
			dv.Spec.Storage.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
		}
	}
}

// Class sets the storage class.
func Class(name string) Option {
	return func(dv *cdiv1.DataVolume) { dv.Spec.Storage.StorageClassName = &name }
}

// Mode sets the volume mode.
func Mode(mode corev1.PersistentVolumeMode) Option {
	return func(dv *cdiv1.DataVolume) { dv.Spec.Storage.VolumeMode = &mode }
}

// Block asks for a block device.
func Block(dv *cdiv1.DataVolume) { Mode(corev1.PersistentVolumeBlock)(dv) }

// Archive asks for a tree of files.
func Archive(dv *cdiv1.DataVolume) { dv.Spec.ContentType = cdiv1.DataVolumeArchive }

// Direct makes the worker write to the user's claim.
func Direct(dv *cdiv1.DataVolume) { Annotate("cdi.kubevirt.io/storage.usePopulator", "false")(dv) }

// Annotate sets an annotation.
func Annotate(key, value string) Option {
	return func(dv *cdiv1.DataVolume) { metav1.SetMetaDataAnnotation(&dv.ObjectMeta, key, value) }
}

// Label sets a label.
func Label(key, value string) Option {
	return func(dv *cdiv1.DataVolume) { metav1.SetMetaDataLabel(&dv.ObjectMeta, key, value) }
}

// Verbatim turns spec.storage into spec.pvc. It goes after the options that change spec.storage.
func Verbatim(dv *cdiv1.DataVolume) {
	storage := dv.Spec.Storage
	dv.Spec.Storage, dv.Spec.PVC = nil, &corev1.PersistentVolumeClaimSpec{
		AccessModes: storage.AccessModes, VolumeMode: storage.VolumeMode, StorageClassName: storage.StorageClassName,
		Resources: storage.Resources, Selector: storage.Selector, VolumeName: storage.VolumeName,
		DataSource: storage.DataSource, DataSourceRef: storage.DataSourceRef,
	}
}
