{{/* Short enough for the suffixes, and for the hash in a StatefulSet's revision label. */}}
{{- define "sdrob.name" -}}
{{- $name := .Release.Name | replace "." "-" }}
{{- if not (contains "memcached" $name) }}{{ $name = printf "%s-memcached" $name }}{{ end }}
{{- if not (regexMatch "^[a-z]" $name) }}{{ $name = printf "mc-%s" $name }}{{ end }}
{{- if gt (len $name) 50 }}{{ $name = printf "%s-%s" (trunc 41 $name) (sha256sum $name | trunc 8) }}{{ end }}
{{- $name }}
{{- end }}

{{/* Selects every pod of the release. Add app.kubernetes.io/component for one kind. */}}
{{- define "sdrob.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sdrob.labels" -}}
{{ include "sdrob.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The kinds of pod, as a JSON list. */}}
{{- define "sdrob.components" -}}
{{ ternary (list "node" "proxy") (list "node") .Values.proxy.enabled | toJson }}
{{- end }}

{{/* The ports that Prometheus scrapes, as a JSON map from name to number. */}}
{{- define "sdrob.metricsPorts" -}}
{{- $ports := dict }}
{{- if .Values.exporter.enabled }}{{ $_ := set $ports "metrics" 9150 }}{{ end }}
{{- if .Values.metrics.enabled }}{{ $_ := set $ports "sdrob-metrics" 9151 }}{{ end }}
{{- toJson $ports }}
{{- end }}

{{- define "sdrob.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
