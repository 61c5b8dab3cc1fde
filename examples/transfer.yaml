# Renames the volume from http.yaml, without copying it. Only an admin may do this.
apiVersion: cdi.kubevirt.io/v1beta1
kind: ObjectTransfer
metadata:
  name: rename
spec:
  source:
    kind: DataVolume
    namespace: default
    name: from-http
  target:
    name: server
