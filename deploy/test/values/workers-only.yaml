coordinator:
  enabled: false
worker:
  image: registry.example.com/thunderjar-worker:0.1.0
  accessSecret: made-by-hand
