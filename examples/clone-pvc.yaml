# A clone of the volume from blank.yaml. With no size, it gets its source's.
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-pvc
spec:
  source:
    pvc:
      namespace: default
      name: blank
  storage: {}
