{{- if .Values.networkPolicy.enabled }}
{{- $metrics := include "sdrob.metricsPorts" . | fromJson }}
{{- range $component := include "sdrob.components" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sdrob.name" $ }}-{{ $component }}
  labels: {{- include "sdrob.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sdrob.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  # A node opens no connection, so it may open none.
  policyTypes: [Ingress{{ if eq $component "node" }}, Egress{{ end }}]
  # A rule with no peers or no ports would admit all, so it is left out.
  ingress:
    {{- if and (eq $component "node") $.Values.proxy.enabled }}
    - ports: [{port: 11211}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sdrob.selector" $ | nindent 14 }}
              app.kubernetes.io/component: proxy
    {{- else if $.Values.networkPolicy.clients }}
    - ports: [{port: 11211}]
      from: {{- toYaml $.Values.networkPolicy.clients | nindent 8 }}
    {{- end }}
    {{- if and $metrics $.Values.networkPolicy.scrapers }}
    - ports:
        {{- range $port := $metrics }}
        - port: {{ $port }}
        {{- end }}
      from: {{- toYaml $.Values.networkPolicy.scrapers | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
