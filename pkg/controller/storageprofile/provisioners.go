package storageprofile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

// The reasons of the Recognized condition.
const (
	recognized         = "RecognizedProvisioner"
	unknownProvisioner = "UnrecognizedProvisioner"
	unknownParameters  = "UnrecognizedStorageClassParameters"
)

// advice is what is known about some provisioners.
type advice struct {
	provisioners []string
	// when limits the advice to the classes whose parameters pass it.
	when func(parameters map[string]string) bool

	// sets are in order of preference. A shared Block volume is best: it has no
	// filesystem in the way, and lets a virtual machine migrate.
	sets       []cdiv1.ClaimPropertySet
	strategy   cdiv1.CDICloneStrategy
	cronFormat cdiv1.DataImportCronSourceFormat
	minimum    string
}

var (
	rwxBlock = set(corev1.PersistentVolumeBlock, corev1.ReadWriteMany)
	rwoBlock = set(corev1.PersistentVolumeBlock, corev1.ReadWriteOnce)
	roxBlock = set(corev1.PersistentVolumeBlock, corev1.ReadOnlyMany)
	rwxFiles = set(corev1.PersistentVolumeFilesystem, corev1.ReadWriteMany)
	rwoFiles = set(corev1.PersistentVolumeFilesystem, corev1.ReadWriteOnce)
	roxFiles = set(corev1.PersistentVolumeFilesystem, corev1.ReadOnlyMany)
)

// known is searched in order, so an entry with a condition precedes its provisioner's general one.
var known = []advice{
	{provisioners: of(names.NoProvisioner)},

	// Ceph
	{provisioners: of("rbd.csi.ceph.com"), sets: of(rwxBlock, rwoBlock, rwoFiles), strategy: cdiv1.CloneStrategyCsiClone},
	{
		provisioners: of("rook-ceph.rbd.csi.ceph.com", "openshift-storage.rbd.csi.ceph.com"),
		sets:         of(rwxBlock, rwoBlock, rwoFiles), strategy: cdiv1.CloneStrategyCsiClone, cronFormat: cdiv1.DataImportCronSourceFormatSnapshot,
	},
	{
		provisioners: of("cephfs.csi.ceph.com", "rook-ceph.cephfs.csi.ceph.com", "openshift-storage.cephfs.csi.ceph.com"),
		sets:         of(rwxFiles, rwoFiles), strategy: cdiv1.CloneStrategyCsiClone,
	},

	// File servers
	{provisioners: of("nfs.csi.k8s.io", "k8s-sigs.io/nfs-subdir-external-provisioner", "file.csi.azure.com", "manila.csi.openstack.org"), sets: of(rwxFiles)},
	{provisioners: of("efs.csi.aws.com"), sets: of(rwxFiles, rwoFiles)},

	// Cloud disks
	{provisioners: of("ebs.csi.aws.com"), when: has("type", "io2"), sets: of(rwxBlock, rwoBlock, rwoFiles), minimum: "4Gi"},
	{provisioners: of("ebs.csi.aws.com"), when: has("type", "io1"), sets: of(rwoBlock), minimum: "4Gi"},
	{provisioners: of("ebs.csi.aws.com"), when: has("type", "", "gp2", "gp3"), sets: of(rwoBlock), minimum: "1Gi"},
	{provisioners: of("ebs.csi.aws.com", "disk.csi.azure.com"), sets: of(rwoBlock)},
	{
		provisioners: of("pd.csi.storage.gke.io"), when: has("type", "hyperdisk-balanced"),
		sets: of(rwxBlock, rwoBlock, rwoFiles), cronFormat: cdiv1.DataImportCronSourceFormatSnapshot, minimum: "4Gi",
	},
	{provisioners: of("pd.csi.storage.gke.io"), sets: of(rwoBlock, rwoFiles), cronFormat: cdiv1.DataImportCronSourceFormatSnapshot},
	{provisioners: of("cinder.csi.openstack.org", "csi.vsphere.vmware.com"), sets: of(rwoBlock, rwoFiles)},

	// Replicated storage and arrays
	{provisioners: of("driver.longhorn.io"), when: has("migratable", "true"), sets: of(rwxBlock, rwoBlock)},
	{provisioners: of("driver.longhorn.io"), sets: of(rwoBlock)},
	{provisioners: of("linstor.csi.linbit.com"), sets: of(rwxBlock, rwoBlock, rwoFiles, roxBlock, roxFiles)},
	{provisioners: of("io.openebs.csi-mayastor"), sets: of(rwoBlock, rwoFiles)},
	{provisioners: of("csi.trident.netapp.io"), when: has("backendType", "ontap-nas"), sets: of(rwxFiles, rwoFiles)},
	{provisioners: of("csi.trident.netapp.io"), when: has("backendType", "ontap-san"), sets: of(rwxBlock, rwoBlock, rwoFiles)},

	// A node's own disks
	{provisioners: of("topolvm.io", "local.csi.openebs.io"), sets: of(rwoBlock, rwoFiles), strategy: cdiv1.CloneStrategyHostAssisted},
	{provisioners: of("hostpath.csi.k8s.io"), sets: of(rwoFiles, rwoBlock)},
	{
		provisioners: of("rancher.io/local-path", "cluster.local/local-path-provisioner", "openebs.io/local", "zfs.csi.openebs.io", "microk8s.io/hostpath",
			"kubevirt.io.hostpath-provisioner", "kubevirt.io/hostpath-provisioner", "k8s.io/minikube-hostpath", "directpv-min-io"),
		sets: of(rwoFiles),
	},
}

// adviceFor returns what is known about a class, and the reason of its Recognized condition.
func adviceFor(class *storagev1.StorageClass) (advice, string) {
	reason := unknownProvisioner
	for _, entry := range known {
		if !slices.Contains(entry.provisioners, class.Provisioner) {
			continue
		}
		if entry.when == nil || entry.when(class.Parameters) {
			return entry, recognized
		}
		reason = unknownParameters
	}
	return advice{}, reason
}

func of[T any](items ...T) []T { return items }

func set(mode corev1.PersistentVolumeMode, access ...corev1.PersistentVolumeAccessMode) cdiv1.ClaimPropertySet {
	return cdiv1.ClaimPropertySet{AccessModes: access, VolumeMode: &mode}
}

func has(parameter string, values ...string) func(map[string]string) bool {
	return func(parameters map[string]string) bool { return slices.Contains(values, parameters[parameter]) }
}
