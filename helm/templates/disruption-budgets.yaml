{{- range $component := append (keys (include "saidwhen.stages" . | fromYaml) | sortAlpha) "api" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "saidwhen.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "saidwhen.podLabels" (list $ $component) | nindent 6 }}
{{- end }}
