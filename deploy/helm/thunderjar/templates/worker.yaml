{{- $values := .Values.worker }}
{{- $name := printf "%s-worker" (include "thunderjar.name" .) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  serviceName: {{ $name }}
  # Scaling does not wait for a worker that is draining.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "thunderjar.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        {{- include "thunderjar.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      {{- with $values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
      {{- end }}
    spec:
      {{- include "thunderjar.pod" (list . $values) | nindent 6 }}
      terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
      containers:
        - name: worker
          image: {{ required "set worker.image to your build of deploy/Dockerfile" $values.image | quote }}
          args:
            - --access=/etc/thunderjar/access/worker.access
            - --data=/var/lib/thunderjar-worker/data
            - --slots={{ int $values.slots }}
            {{- range $values.labels }}
            - {{ printf "--label=%v" . | quote }}
            {{- end }}
            - --sandbox={{ $values.sandbox }}
            - --allow-path
            {{- range $values.allowPaths }}
            - {{ quote . }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $values.envSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          resources: {{- toYaml $values.resources | nindent 12 }}
          {{- include "thunderjar.confined" . | nindent 10 }}
          # Runs can read the rest of /etc, so every secret goes below /etc/thunderjar.
          volumeMounts:
            - {name: data, mountPath: /var/lib/thunderjar-worker}
            - {name: access, mountPath: /etc/thunderjar/access, readOnly: true}
            {{- if $values.gitSecret }}
            - {name: git, mountPath: /etc/thunderjar/git, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: access
          secret:
            secretName: {{ include "thunderjar.accessSecret" . | quote }}
            defaultMode: 0440
            # Naming the key makes the pod wait until the Secret has it.
            items:
              - {key: worker.access, path: worker.access}
        {{- with $values.gitSecret }}
        - name: git
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
  {{- include "thunderjar.claim" $values.storage | nindent 2 }}
