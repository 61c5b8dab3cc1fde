{{- /* hack/dist renders these templates without Helm. It has include, nindent, quote, required and toYaml. */ -}}

{{- define "decant.selector" -}}
app.kubernetes.io/name: decant
app.kubernetes.io/component: server
{{- end -}}

{{- define "decant.labels" -}}
labels: {app.kubernetes.io/name: decant}
{{- end -}}
