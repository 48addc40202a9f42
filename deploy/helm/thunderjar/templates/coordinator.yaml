{{- if .Values.coordinator.enabled }}
{{- $values := .Values.coordinator }}
{{- $name := printf "%s-coordinator" (include "thunderjar.name" .) }}
{{- $image := required "set coordinator.image to your build of deploy/Dockerfile" $values.image }}
{{- $publishes := not .Values.worker.accessSecret }}
# The metrics port has no authentication, so it stays out of a Service that may be exposed.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
  {{- with $values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  selector:
    {{- include "thunderjar.selector" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - name: tls
      port: 7420
      targetPort: tls
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
spec:
  # The store admits one process.
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "thunderjar.selector" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels:
        {{- include "thunderjar.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
      annotations:
        kubectl.kubernetes.io/default-container: coordinator
        {{- range $key, $value := $values.podAnnotations }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
    spec:
      {{- include "thunderjar.pod" (list . $values) | nindent 6 }}
      {{- if $publishes }}
      serviceAccountName: {{ $name }}
      {{- end }}
      containers:
        - name: coordinator
          image: {{ quote $image }}
          args:
            # A folder below the volume's root, so that the coordinator makes it private.
            - --data=/var/lib/thunderjar/data
            - --listen=0.0.0.0:7420
            - --metrics-listen=0.0.0.0:7421
            {{- range $values.names }}
            - {{ printf "--name=%v" . | quote }}
            {{- end }}
            - --name={{ include "thunderjar.host" . }}
            - --lost-after={{ $values.lostAfter }}
            - --log-format={{ .Values.logFormat }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: tls, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
          # The probes answer only once the store is recovered.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml $values.resources | nindent 12 }}
          {{- include "thunderjar.confined" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/thunderjar}
            - {name: tmp, mountPath: /tmp}
        {{- if $publishes }}
        - name: publish-access
          image: {{ quote $image }}
          command: [tini, -g, --, bash, -c]
          args:
            - | {{- .Files.Get "files/publish-access.bash" | trim | nindent 14 }}
          env:
            - {name: ACCESS_FILE, value: /var/lib/thunderjar/data/worker.access}
            - {name: ADDRESS, value: "https://{{ include "thunderjar.host" . }}:7420"}
            - {name: NAMESPACE, value: {{ quote .Release.Namespace }}}
            - {name: SECRET, value: {{ include "thunderjar.accessSecret" . }}}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 64Mi}
          {{- include "thunderjar.confined" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/thunderjar, readOnly: true}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if $publishes }}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- end }}
  {{- include "thunderjar.claim" $values.storage | nindent 2 }}
{{- end }}
