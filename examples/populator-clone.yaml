# A plain claim cloned from the volume of blank.yaml, with no DataVolume. The class needs a CSI driver.
apiVersion: cdi.kubevirt.io/v1beta1
kind: VolumeCloneSource
metadata:
  name: cloned
spec:
  source:
    kind: PersistentVolumeClaim
    name: blank
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cloned
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 2Gi
  dataSourceRef:
    apiGroup: cdi.kubevirt.io
    kind: VolumeCloneSource
    name: cloned
