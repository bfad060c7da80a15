{{/* The spec of a node or a proxy. Takes root, component, args and resources. */}}
{{- define "sdrob.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 11211
  runAsGroup: 11211
  seccompProfile:
    type: RuntimeDefault
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with index $values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "sdrob.selector" .root | nindent 8 }}
        app.kubernetes.io/component: {{ .component }}
containers:
  - name: memcached
    image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args:
      {{- if $values.metrics.enabled }}
      - "--extended=sdrob_metrics={{ $values.metrics.address }}:9151"
      {{- end }}
      - "--conn-limit={{ int $values.maxConnections }}"
      {{- range .args }}
      - {{ quote . }}
      {{- end }}
    ports:
      - {name: memcached, containerPort: 11211}
      {{- if $values.metrics.enabled }}
      - {name: sdrob-metrics, containerPort: 9151}
      {{- end }}
    # The longest pause after which a recovery keeps the items is 30 seconds. A pod leaves its
    # Services only after 35 seconds of silence, and is restarted only after 80.
    {{- range $probe, $timing := dict "startup" (list 2 150) "readiness" (list 5 8) "liveness" (list 10 9) }}
    {{ $probe }}Probe:
      exec:
        command: [memcached-healthcheck]
      timeoutSeconds: 5
      periodSeconds: {{ first $timing }}
      failureThreshold: {{ last $timing }}
    {{- end }}
    resources: {{- toYaml .resources | nindent 6 }}
    {{- include "sdrob.confinement" . | nindent 4 }}
    {{- if eq .component "proxy" }}
    volumeMounts:
      - {name: routes, mountPath: /etc/memcached, readOnly: true}
    {{- end }}
  {{- if $values.exporter.enabled }}
  - name: exporter
    image: {{ quote $values.exporter.image }}
    args:
      - --memcached.address=localhost:11211
      - "--web.listen-address={{ $values.metrics.address }}:9150"
    ports:
      - {name: metrics, containerPort: 9150}
    resources: {{- toYaml $values.exporter.resources | nindent 6 }}
    {{- include "sdrob.confinement" . | nindent 4 }}
  {{- end }}
{{- end }}
