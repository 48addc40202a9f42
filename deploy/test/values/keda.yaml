coordinator:
  image: registry.example.com/thunderjar-coordinator:0.1.0
worker:
  image: registry.example.com/thunderjar-worker:0.1.0
  slots: 4
  accessSecret: made-by-hand
keda:
  enabled: true
  prometheusAddress: http://prometheus.monitoring.svc:9090
