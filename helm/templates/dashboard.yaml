{{- if .Values.monitoring.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "saidwhen.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  saidwhen.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
