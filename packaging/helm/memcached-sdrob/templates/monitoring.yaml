{{- if .Values.serviceMonitor.enabled }}
{{- $ports := include "sdrob.metricsPorts" . | fromJson }}
{{- if not $ports }}{{ fail "serviceMonitor needs metrics.enabled or exporter.enabled" }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "sdrob.name" . }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "sdrob.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "sdrob.selector" . | nindent 6 }}
  endpoints:
    {{- range $name, $_ := $ports }}
    - {port: {{ $name }}, interval: {{ $.Values.serviceMonitor.interval }}}
    {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.metrics.enabled }}{{ fail "prometheusRule needs metrics.enabled" }}{{ end }}
{{- /* Each release alerts on its own pods alone. */}}
{{- $scope := printf "${1}{namespace=%q,service=~\"%s(-proxy)?\"," .Release.Namespace (include "sdrob.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sdrob.name" . }}
  labels: {{- merge (dict) .Values.prometheusRule.labels (include "sdrob.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- regexReplaceAll "(memcached_sdrob_\\w+)\\{" (.Files.Get "files/alerts.yml") $scope | nindent 2 }}
{{- end }}
