# An image on a web server. Its format and compression are recognised by content.
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-http
spec:
  source:
    http:
      url: https://images.example.com/server.qcow2.xz
  storage:
    resources:
      requests:
        storage: 10Gi
