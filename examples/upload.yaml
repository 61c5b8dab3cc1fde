# A volume that waits for an image. Send one with:
#   kubectl decant upload from-upload server.qcow2
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-upload
  annotations:
    # On late-binding storage, do not wait for a first consumer.
    cdi.kubevirt.io/storage.bind.immediate.requested: "true"
spec:
  source:
    upload: {}
  storage:
    resources:
      requests:
        storage: 10Gi
