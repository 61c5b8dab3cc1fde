# An object in Google Cloud Storage. A public bucket needs no secretRef; otherwise, first:
#   kubectl create secret generic gcs-key --from-file=credentials.json
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-gcs
spec:
  source:
    gcs:
      url: gs://example-bucket/server.tar.gz
      secretRef: gcs-key
  storage:
    resources:
      requests:
        storage: 10Gi
