imagePullSecrets: [{name: registry}]
logFormat: text
coordinator:
  image: registry.example.com/thunderjar-coordinator:0.1.0
  names: ["localhost:7420", bench.example.com]
  lostAfter: 5m
  service:
    type: LoadBalancer
    annotations: {example.com/internal: "true"}
  storage: {size: 100Gi, className: fast}
  nodeSelector: {pool: stable}
worker:
  image: registry.example.com/thunderjar-worker:0.1.0
  slots: 2
  labels: [linux, large]
  allowPaths: [/srv/datasets, /srv/models]
  extraArgs: [--min-free-mib, 64]
  envSecrets: [api-keys]
  env: [{name: TZ, value: UTC}]
  gitSecret: git
  podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: false}
  tolerations: [{key: bench, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: pool, operator: In, values: [bench]}]
