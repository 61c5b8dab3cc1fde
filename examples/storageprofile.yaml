# Tells Decant the modes of a StorageClass named "fast", best first, and how to clone on it.
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata:
  name: fast
spec:
  claimPropertySets:
    - accessModes: [ReadWriteMany]
      volumeMode: Block
    - accessModes: [ReadWriteOnce]
      volumeMode: Filesystem
  cloneStrategy: csi-clone
