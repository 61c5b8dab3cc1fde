# An import into a plain claim, with no DataVolume. The class needs a CSI driver.
apiVersion: cdi.kubevirt.io/v1beta1
kind: VolumeImportSource
metadata:
  name: imported
spec:
  source:
    http:
      url: https://images.example.com/server.qcow2
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: imported
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 11Gi
  dataSourceRef:
    apiGroup: cdi.kubevirt.io
    kind: VolumeImportSource
    name: imported
