{{- if not .Values.worker.accessSecret }}
{{- if not .Values.coordinator.enabled }}
{{- fail "without a coordinator, set worker.accessSecret to a Secret with the key worker.access" }}
{{- end }}
{{- $name := printf "%s-coordinator" (include "thunderjar.name" .) }}
# The coordinator's pod fills this in. It may patch this one Secret and do nothing else.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "thunderjar.accessSecret" . }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "thunderjar.accessSecret" . }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "thunderjar.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
