imagePullSecrets: []
# text or json
logFormat: json

coordinator:
  # Turn off for a release of workers only, and set worker.accessSecret.
  enabled: true
  # Required: where you pushed the `coordinator` target of deploy/Dockerfile, with its tag.
  image: ""
  # HOST[:PORT] by which clients and workers outside the cluster reach it. The access files hold
  # the first; the default suits `kubectl port-forward`. The Service's name is always added.
  names: [localhost]
  lostAfter: 2m
  extraArgs: []
  service:
    # A load balancer must pass TCP through: clients trust only the coordinator's own authority.
    type: ClusterIP
    annotations: {}
  storage:
    size: 20Gi
    # Empty for the cluster's default.
    className: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podAnnotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "7421"
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  # Required: the `worker` target, with your harnesses and toolchains added.
  image: ""
  # Ignored when keda.enabled is set.
  replicas: 2
  slots: 1
  # For a config's `requires`.
  labels: []
  # auto, bubblewrap, landlock or none. In a default pod, auto comes to Landlock (Linux 6.2+).
  sandbox: auto
  # Paths that a batch may open to its runs, beyond the defaults.
  allowPaths: []
  extraArgs: []
  # SIGTERM drains. This must cover a whole run: setup, agent and measurements.
  terminationGracePeriodSeconds: 5400
  # A Secret with the key worker.access. If empty, the coordinator's pod fills one in.
  accessSecret: ""
  # Secrets whose keys become variables, such as API keys.
  envSecrets: []
  # More variables, as in a container's `env`.
  env: []
  # A Secret with the key `credentials` (HTTPS), or `ssh-key` and `known_hosts`.
  gitSecret: ""
  # For each worker: its identity, outbox, clones and worktrees.
  storage:
    size: 50Gi
    className: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Scales workers to (queued + running runs) / slots. Needs KEDA, and a Prometheus that scrapes the
# coordinator.
keda:
  enabled: false
  # Required, such as http://prometheus.monitoring.svc:9090
  prometheusAddress: ""
  # The labels that pick this coordinator's series. If empty: namespace="<the release's>"
  selector: ""
  minReplicas: 0
  maxReplicas: 10
  # How long demand must stay lower before workers go, and their warm slots with them.
  cooldownSeconds: 600
