{{- if .Values.keda.enabled }}
{{- $values := .Values.keda }}
{{- $name := printf "%s-worker" (include "thunderjar.name" .) }}
{{- $selector := $values.selector | default (printf "namespace=%q" .Release.Namespace) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: {{ $name }}
  minReplicaCount: {{ int $values.minReplicas }}
  maxReplicaCount: {{ int $values.maxReplicas }}
  cooldownPeriod: {{ int $values.cooldownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ min 3600 (int $values.cooldownSeconds) }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "set keda.prometheusAddress" $values.prometheusAddress | quote }}
        # Running runs count too, or a busy fleet with an empty queue would be scaled away.
        query: {{ printf "max(thunderjar_runs_queued{%s}) + max(thunderjar_runs_running{%s})" $selector $selector | quote }}
        threshold: {{ int .Values.worker.slots | quote }}
        # A coordinator that is restarting is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
