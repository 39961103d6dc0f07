{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "saidwhen.metadata" (list . "metrics") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "saidwhen.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}
{{- end }}
