# No image is published. Build docker/Dockerfile, push it, and name it here.
image:
  repository: memcached-sdrob
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 3
# Megabytes for the items of each node (-m)
memory: 256
threads: 4
maxConnections: 1024
# More arguments of each node, such as ["-o", "sdrob_strict"]
extraArgs: []
# Empty means a request and a limit of 1.25 times `memory`, plus 64 MiB.
resources: {}

# Memcached's own proxy, for clients that know one address. It is not isolated.
proxy:
  enabled: false
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# Rollbacks and recoveries, served by the server itself on port 9151
metrics:
  enabled: true
  # Both exporters listen here. "[::]" in a cluster that has only IPv6.
  address: 0.0.0.0

# Memcached's usual statistics, from a sidecar on port 9150
exporter:
  enabled: true
  image: quay.io/prometheus/memcached-exporter:v0.15.3
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 64Mi}

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Who may connect, as lists of NetworkPolicy peers. An empty list admits nobody. With the proxy,
# `clients` reach only the proxy.
networkPolicy:
  enabled: true
  # Every pod of the release's namespace
  clients:
    - podSelector: {}
  # Every pod of the cluster
  scrapers:
    - namespaceSelector: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
