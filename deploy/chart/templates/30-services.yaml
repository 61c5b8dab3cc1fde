# The aggregated API, the webhooks and the metrics.
apiVersion: v1
kind: Service
metadata:
  name: decant
  namespace: {{ quote .Release.Namespace }}
  {{ include "decant.labels" . }}
spec:
  selector:
    {{- include "decant.selector" . | nindent 4 }}
  ports:
  - {name: api, port: 443, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  name: cdi-uploadproxy
  namespace: {{ quote .Release.Namespace }}
  {{ include "decant.labels" . }}
  {{- with .Values.uploadProxy.serviceAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.uploadProxy.serviceType }}
  selector:
    {{- include "decant.selector" . | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: upload, appProtocol: https}
