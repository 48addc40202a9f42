{{/* Short enough for a suffix, and for the revision hash in a StatefulSet's pod labels. */}}
{{- define "thunderjar.name" -}}
{{- ternary .Release.Name (printf "%s-thunderjar" .Release.Name) (contains "thunderjar" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "thunderjar.host" -}}
{{ include "thunderjar.name" . }}-coordinator.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "thunderjar.accessSecret" -}}
{{- .Values.worker.accessSecret | default (printf "%s-worker-access" (include "thunderjar.name" .)) -}}
{{- end -}}

{{- define "thunderjar.selector" -}}
app.kubernetes.io/name: thunderjar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "thunderjar.labels" -}}
{{ include "thunderjar.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* What both pods share. Takes (list $ <the component's values>). */}}
{{- define "thunderjar.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # Otherwise each mount would change the mode of every file in the volume.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "thunderjar.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* Takes a component's `storage`. The claim outlives its pod and the release. */}}
{{- define "thunderjar.claim" -}}
volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .className }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources:
        requests:
          storage: {{ quote .size }}
{{- end -}}
