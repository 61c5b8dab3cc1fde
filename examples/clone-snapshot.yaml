# A snapshot of the volume from blank.yaml, and a new volume restored from it.
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata:
  name: blank
spec:
  source:
    persistentVolumeClaimName: blank
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-snapshot
spec:
  source:
    snapshot:
      namespace: default
      name: blank
  storage: {}
