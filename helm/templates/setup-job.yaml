apiVersion: batch/v1
kind: Job
metadata:
  {{- include "saidwhen.metadata" (list . "setup") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 6
  template:
    metadata:
      labels:
        {{- include "saidwhen.podLabels" (list . "setup") | nindent 8 }}
        {{- range $name, $value := .Values.podLabels }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
    spec:
      restartPolicy: Never
      {{- include "saidwhen.pod" (list . "setup" (dict "resources" .Values.api.resources) (list "setup")) | nindent 6 }}
