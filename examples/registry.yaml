# A containerDisk: a container image with one disk in /disk.
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-registry
spec:
  source:
    registry:
      url: docker://registry.example.com/disks/server:1
      # "node" has the kubelet pull the image, with the node's cache and credentials.
      pullMethod: pod
      platform:
        architecture: amd64
  storage:
    resources:
      requests:
        storage: 10Gi
