{{- range $component := include "sdrob.components" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sdrob.name" $ }}{{ if eq $component "proxy" }}-proxy{{ end }}
  labels:
    {{- include "sdrob.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  {{- if eq $component "node" }}
  # Clients hash keys over the nodes, so nothing may balance between them.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "sdrob.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  ports:
    - {name: memcached, port: 11211}
    {{- range $name, $port := include "sdrob.metricsPorts" $ | fromJson }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
{{- end }}
