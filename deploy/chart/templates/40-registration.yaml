{{- define "decant.apiService" -}}
version: v1beta1
# Below the priority of CRDs, so that "kubectl get datavolumes" means the real ones.
groupPriorityMinimum: 100
versionPriority: 15
service: {name: decant, namespace: "{{ .Release.Namespace }}"}
{{- end -}}
# The server fills in each caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.upload.cdi.kubevirt.io
  {{ include "decant.labels" . }}
spec:
  group: upload.cdi.kubevirt.io
  {{- include "decant.apiService" . | nindent 2 }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.subresources.cdi.kubevirt.io
  {{ include "decant.labels" . }}
spec:
  group: subresources.cdi.kubevirt.io
  {{- include "decant.apiService" . | nindent 2 }}
