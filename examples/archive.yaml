# A tar, unpacked into the root of a Filesystem volume.
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-archive
spec:
  contentType: archive
  source:
    http:
      url: https://images.example.com/drivers.tar.gz
  storage:
    resources:
      requests:
        storage: 1Gi
