{{- $args := list (printf "--memory-limit=%d" (int .Values.memory)) (printf "--threads=%d" (int .Values.threads)) }}
{{- $memory := printf "%dMi" (add (div (mul .Values.memory 5) 4) 64) }}
{{- $resources := .Values.resources | default (dict "requests" (dict "cpu" "100m" "memory" $memory) "limits" (dict "memory" $memory)) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "sdrob.name" . }}
  labels: {{- include "sdrob.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "sdrob.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "sdrob.selector" . | nindent 6 }}
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        {{- include "sdrob.selector" . | nindent 8 }}
        app.kubernetes.io/component: node
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- include "sdrob.pod" (dict "root" . "component" "node" "args" (concat $args .Values.extraArgs) "resources" $resources) | nindent 6 }}
