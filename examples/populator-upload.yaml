# A plain claim that takes an upload, with no DataVolume. The class needs a CSI driver.
apiVersion: cdi.kubevirt.io/v1beta1
kind: VolumeUploadSource
metadata:
  name: uploaded
spec:
  contentType: kubevirt
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: uploaded
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 11Gi
  dataSourceRef:
    apiGroup: cdi.kubevirt.io
    kind: VolumeUploadSource
    name: uploaded
