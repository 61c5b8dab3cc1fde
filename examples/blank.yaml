# An empty disk. The class and the modes come from the default class's StorageProfile.
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: blank
spec:
  source:
    blank: {}
  storage:
    resources:
      requests:
        storage: 1Gi
