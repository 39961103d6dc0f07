{{- if not (or (hasKey .Values.secrets "api.admin_keys") (hasKey .Values.secrets "api.write_keys") (hasKey .Values.secrets "api.read_keys")) }}
{{- fail "The API needs keys. Name a Secret under secrets, as api.admin_keys: {name: ..., key: ...}." }}
{{- end }}
{{- range $component, $own := merge (dict "api" .Values.api) (include "saidwhen.stages" . | fromYaml) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "saidwhen.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if eq $component "api" }}
  replicas: {{ $own.replicas }}
  {{- else if not $.Values.keda.enabled }}
  replicas: {{ max 1 $own.minReplicas }}
  {{- end }}
  {{- if $own.gpu }}
  # There may be no spare GPU for a new pod to start on.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "saidwhen.podLabels" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "saidwhen.podLabels" (list $ $component) | nindent 8 }}
        {{- range $name, $value := $.Values.podLabels }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
    spec:
      {{- include "saidwhen.pod" (list $ $component $own (list "run" $component)) | nindent 6 }}
{{- end }}
