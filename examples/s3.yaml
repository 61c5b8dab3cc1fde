# An object in S3. A public bucket needs no Secret.
apiVersion: v1
kind: Secret
metadata:
  name: s3-keys
stringData:
  accessKeyId: ACCESS-KEY-ID
  secretKey: SECRET-ACCESS-KEY
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-s3
spec:
  source:
    s3:
      url: https://s3.example.com/bucket/server.qcow2
      secretRef: s3-keys
  storage:
    resources:
      requests:
        storage: 10Gi
